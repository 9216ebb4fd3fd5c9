/* The queue and the sums that carry samples, and how a span's CPU time is divided among them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdlib.h>

#include "profilers/backends.h"
#include "profilers/cpu/shares.h"
#include "unwind/tables.h"

enum { THREADS = 4, STACKS = 3000, EVENTS = 20000, PERIOD = 10000000 };

static struct stack_queue queue;
static uint64_t next_time[THREADS];

void backends_request_tick(void)
{
}

static void sums_agree_with_a_plain_array(void **state)
{
    static uint64_t times[THREADS][STACKS];
    struct stack_sums sums = {0};
    unsigned seed = 1;
    (void)state;
    for (int i = 0; i < 30000; i++) {
        struct stack_key key = {rand_r(&seed) % THREADS, rand_r(&seed) % STACKS, 7};
        stack_sums_get(&sums, key)->time += i + 1;
        times[key.tid][key.node] += i + 1;
    }
    for (pid_t tid = 0; tid < THREADS; tid++) {
        for (uint32_t node = 0; node < STACKS; node++) {
            const struct stack_sum *sum = stack_sums_find(&sums, (struct stack_key){tid, node, 7});
            assert_int_equal(sum ? sum->time : 0, times[tid][node]);
            assert_null(stack_sums_find(&sums, (struct stack_key){tid, node, 8}));
        }
    }
    stack_sums_free(&sums);
}

static void *post_events(void *tid)
{
    uintptr_t addresses[QUEUED_DEPTH_MAX];
    for (uint64_t time = 0; time < EVENTS;) {
        struct backtrace stack = {
            .addresses = addresses, .depth = time % (QUEUED_DEPTH_MAX + 1), .truncated = time % 2};
        for (size_t i = 0; i < stack.depth; i++)
            addresses[i] = time + i;
        struct stack_event event = {.tid = (pid_t)(intptr_t)tid, .time = time};
        if (stack_queue_post(&queue, &event, stack))
            time++;
        else
            sched_yield();
    }
    return NULL;
}

static void check_event(const struct stack_event *event, struct backtrace stack)
{
    assert_int_equal(event->time, next_time[event->tid]++);
    assert_int_equal(stack.depth, event->time % (QUEUED_DEPTH_MAX + 1));
    assert_int_equal(stack.truncated, event->time % 2);
    assert_true(!stack.depth || stack.addresses[stack.depth - 1] == event->time + stack.depth - 1);
}

static void the_queue_keeps_each_writers_events_whole_and_in_order(void **state)
{
    pthread_t threads[THREADS];
    (void)state;
    assert_true(stack_queue_prepare(&queue));
    for (intptr_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, post_events, (void *)i);
    for (int i = 0; i < THREADS; i++) {
        for (; next_time[i] < EVENTS; sched_yield())
            stack_queue_drain(&queue, check_event, 0);
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(queue.claimed, queue.drained);
}

static void add(struct samples *samples, pid_t tid, uint32_t kind, uint64_t time, uintptr_t address)
{
    samples_add(samples, &(struct stack_event){.tid = tid, .kind = kind, .time = time},
                (struct backtrace){.addresses = &address, .depth = kind == EVENT_SAMPLE});
}

/* Whatever the samples say, a thread's counts add up to its own clock. */
static void each_thread_gets_its_own_time(void **state)
{
    (void)state;
    for (unsigned seed = 1, round = 0; round < 200; round++) {
        struct samples samples = {0};
        size_t count = 1 + rand_r(&seed) % 50;
        uint64_t clocks[50], longest = round % 2 ? PERIOD / 5 : 100 * PERIOD, error = 0;
        for (size_t i = 0; i < count; i++) {
            clocks[i] = 1 + rand_r(&seed) % longest;
            samples.process_time += clocks[i];
            add(&samples, (pid_t)i + 1, EVENT_CLOCK, clocks[i], 0);
            for (uint64_t n = (clocks[i] + rand_r(&seed) % PERIOD) / PERIOD / (1 + i % 3); n; n--)
                add(&samples, (pid_t)i + 1, EVENT_SAMPLE, PERIOD, 4096 + rand_r(&seed) % 20);
        }
        struct shares shares;
        uint64_t shown[51] = {0};
        assert_true(shares_make(&shares, &samples, PERIOD));
        for (size_t i = 0; i < shares.count; i++)
            shown[shares.items[i].thread] += shares.items[i].count * shares.period * 1000;
        for (size_t i = 0; i < count; i++)
            error += llabs((int64_t)(shown[i] - clocks[i]));
        assert_in_range(error, 0, samples.process_time / 99 + 10000);
        shares_free(&shares);
        samples_free(&samples);
    }
}

static void threads_past_the_limit_are_merged(void **state)
{
    struct samples samples = {0};
    (void)state;
    for (pid_t tid = 1; tid <= SAMPLED_THREADS_MAX + 10; tid++)
        add(&samples, tid, EVENT_SAMPLE, 1, 4096);
    assert_int_equal(samples.thread_count, SAMPLED_THREADS_MAX + 1);
    assert_int_equal(samples.threads[SAMPLED_THREADS_MAX].tid, 0);
    assert_int_equal(samples.threads[SAMPLED_THREADS_MAX].sampled, 10);
    samples_free(&samples);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_agree_with_a_plain_array),
        cmocka_unit_test(the_queue_keeps_each_writers_events_whole_and_in_order),
        cmocka_unit_test(each_thread_gets_its_own_time),
        cmocka_unit_test(threads_past_the_limit_are_merged),
    };
    return !tables_begin() || cmocka_run_group_tests(tests, NULL, NULL);
}
