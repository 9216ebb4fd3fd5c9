/* The guard that tells the agent's descriptors from the program's. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

#include "os/descriptor.h"
#include "os/process.h"

static int make_eventfd(void)
{
    return eventfd(0, 0);
}

static int open_file(void)
{
    return open("/dev/null", O_RDONLY);
}

static void a_guarded_descriptor_moves_high_and_closes_on_exec(void **state)
{
    (void)state;
    int low = open_file(), slot = low;
    assert_true(descriptor_guard(&slot));
    assert_true(slot > low && descriptor_is_guarded(slot) && !descriptor_is_guarded(low));
    assert_int_equal(fcntl(low, F_GETFD), -1);
    assert_int_equal(fcntl(slot, F_GETFD), FD_CLOEXEC);
    assert_int_equal(descriptor_next_guarded(0), slot);
    assert_int_equal(descriptor_next_guarded(slot + 1), -1);
    int number = slot;
    descriptor_close(&slot);
    assert_true(slot == -1 && !descriptor_is_guarded(number) && fcntl(number, F_GETFD) == -1);
}

static void its_double_at_the_same_number_is_the_programs(void **state)
{
    (void)state;
    int (*const makers[])(void) = {make_eventfd, open_file};
    for (size_t i = 0; i < 2; i++) {
        int slot = makers[i](), own = makers[i]();
        assert_true(descriptor_guard(&slot));
        int number = dup2(own, slot);
        assert_false(descriptor_is_guarded(number));
        descriptor_close(&slot);
        assert_int_equal(slot, -1);
        assert_int_equal(close(number), 0);
        close(own);
    }
}

static void it_makes_way_and_keeps_its_file(void **state)
{
    (void)state;
    int slot = eventfd(5, 0);
    eventfd_t value;
    assert_true(descriptor_guard(&slot));
    int number = slot;
    descriptor_vacate(number);
    assert_true(slot != number && descriptor_check(&slot) && fcntl(number, F_GETFD) == -1);
    assert_true(eventfd_read(slot, &value) == 0 && value == 5);
    descriptor_close(&slot);
}

int main(void)
{
    process_renew();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_guarded_descriptor_moves_high_and_closes_on_exec),
        cmocka_unit_test(its_double_at_the_same_number_is_the_programs),
        cmocka_unit_test(it_makes_way_and_keeps_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
