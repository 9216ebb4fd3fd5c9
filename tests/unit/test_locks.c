/* The lock of the hooks, and the guard between readers of loaded objects and dlclose. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "os/unloading.h"
#include "util/lock.h"

enum { THREADS = 4, ROUNDS = 20000 };

static struct lock lock;
static long counter;

static void *count(void *unused)
{
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 2)
            lock_take(&lock);
        else if (!lock_take_within(&lock, 60 * SECOND))
            break;
        counter++;
        lock_release(&lock);
    }
    return unused;
}

static void the_lock_excludes_and_loses_no_waiter(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count, NULL), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(counter, THREADS * ROUNDS);
}

static void a_wait_with_a_limit_gives_up_and_keeps_errno(void **state)
{
    (void)state;
    lock_take(&lock);
    errno = EDOM;
    assert_false(lock_try(&lock));
    assert_false(lock_take_within(&lock, MILLISECOND));
    assert_int_equal(errno, EDOM);
    lock_release(&lock);
    assert_true(lock_take_within(&lock, 0));
    lock_release(&lock);
}

static void read_objects(void)
{
    assert_true(unloading_hold_off());
    unloading_allow();
}

static void no_reader_begins_during_a_dlclose(void **state)
{
    (void)state;
    unloading_begin();
    assert_false(unloading_hold_off());
    unloading_end(read_objects);
    read_objects();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lock_excludes_and_loses_no_waiter),
        cmocka_unit_test(a_wait_with_a_limit_gives_up_and_keeps_errno),
        cmocka_unit_test(no_reader_begins_during_a_dlclose),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
