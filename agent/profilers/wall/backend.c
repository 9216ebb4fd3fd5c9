/* The wall-clock profiler's verbs.
 *
 * The control thread follows each thread's life (lives.h), and sees where it sleeps (sleeper.h) and
 * why (reasons.h), now and then (pace.h). Hooks (lock_hooks.h) time the waits for locks (locks.h).
 * Both fill a tally (tally.h), which a save joins with the CPU profiler's samples (file.h).
 */
#include <string.h>

#include "layout.h"
#include "profilers/backends.h"
#include "profilers/callgrind/callgrind.h"
#include "profilers/wall/file.h"
#include "profilers/wall/lives.h"
#include "profilers/wall/lock_hooks.h"
#include "profilers/wall/locks.h"
#include "profilers/wall/pace.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"
#include "util/compiler.h"

#define LONGEST_WAIT SECOND
#define WAIT_FOR_WRITER (20 * MILLISECOND)

static _Atomic bool running;
static struct stack_queue queue LARGE;
static uint64_t span_start, look_due;

/* Guards the tally, and reading the queue. Lock order: the command lock, this one, the CPU
 * profiler's. */
static struct lock lock;
static struct tally tally LARGE;

static bool probe(struct failure *why_not)
{
    return !callgrind_under_valgrind() ||
           fail_with(why_not, "the process runs under valgrind, which makes its threads wait for "
                              "each other; launch it without valgrind");
}

static void add_event(const struct stack_event *event, struct backtrace stack)
{
    tally_event(&tally, event, stack.depth ? stacks_intern(stack) : NODE_NONE);
}

/* Locks the tally, and brings it up to this moment. */
static bool hold(void)
{
    if (!lock_take_within(&lock, LONGEST_WAIT))
        return false;
    if (running)
        lives_settle(&tally);
    stack_queue_drain(&queue, add_event, WAIT_FOR_WRITER);
    tally.lost += atomic_exchange(&queue.dropped, 0);
    return true;
}

static bool resume(void)
{
    span_start = clock_read(CLOCK_MONOTONIC);
    look_due = 0;
    pace_new_span(span_start);
    tally.origin = span_start;
    locks_forget_waited();
    running = tables_begin() && stack_queue_prepare(&queue) && locks_start(&queue) && lives_start();
    return running;
}

static bool start(const struct options *options, struct failure *failure)
{
    (void)options;
    thread_registry_refresh();
    if (!resume())
        return fail_with(failure, "there is no memory for the wall-clock profiler");
    lock_hooks_bind();
    return true;
}

static bool stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    if (hold()) {
        lives_charge_holders(&tally);
        tally_close_waits(&tally);
        lock_release(&lock);
    }
    running = false;
    lock_hooks_unbind();
    locks_stop();
    lives_stop();
    return true;
}

/* Intervals vary at random, so that looks don't keep step with the program. */
static uint64_t tick(uint64_t now)
{
    if (!running)
        return NEVER;
    if (!lock_try(&lock))
        return now + SHORTEST_PERIOD;
    stack_queue_drain(&queue, add_event, 0);
    if (now >= look_due) {
        uint64_t period = pace_period(now);
        pace_begin_look();
        pace_end_look(lives_look(&tally, period));
        look_due = now + period / 2 + hash_combine(now, 0) % period;
    }
    lock_release(&lock);
    return look_due;
}

static bool save(struct span *span, struct failure *failure)
{
    /* The moment between a fork and its exec isn't worth a file. */
    if (span->reason == SAVE_EXEC && clock_read(CLOCK_MONOTONIC) - span_start < USUAL_PERIOD)
        return true;
    if (!hold())
        return fail_with(failure, "a thread that is unloading a library holds the wall profile");
    /* Any other save leaves a holder's time for its unlock, which names it better. */
    if (running && (span->reason == SAVE_DUMP || span->reason == SAVE_EXIT))
        lives_charge_holders(&tally);
    struct part part;
    bool opened = part_open(&part, span, "wall", RECORDING_WALL_SUFFIX, 0, NULL, failure);
    if (opened)
        wall_file_write(&part, &tally);
    lock_release(&lock);
    return opened && part_commit(&part, failure);
}

static void reset(bool saved)
{
    if (saved ? !lock_take_within(&lock, LONGEST_WAIT) : !hold())
        return;
    uint64_t settled_at = tally.settled_at, origin = saved ? tally.origin : settled_at;
    tally_free(&tally);
    tally.origin = origin;
    tally.counted_until = settled_at;
    if (!saved)
        locks_forget_waited();
    lives_new_span();
    locks_new_span();
    span_start = clock_read(CLOCK_MONOTONIC);
    look_due = 0;
    pace_new_span(span_start);
    lock_release(&lock);
}

static void status(struct text *json)
{
    if (running)
        json_integer(json, "hz", (int64_t)(SECOND / pace_period(clock_read(CLOCK_MONOTONIC))));
}

/* The tally is left unfreed if the fork interrupted a change to it. */
static void after_fork(bool in_child)
{
    if (!in_child || !queue.words)
        return;
    if (lock_try(&lock))
        tally_free(&tally);
    memset(&tally, 0, sizeof(tally));
    lock.state = LOCK_FREE;
    stack_queue_after_fork(&queue);
    lock_hooks_after_fork();
    locks_after_fork();
    lives_after_fork();
    if (running)
        resume();
}

static void before_user_change(uid_t user)
{
    (void)user;
    if (running && lock_take_within(&lock, LONGEST_WAIT)) {
        lives_open_files(&tally);
        lock_release(&lock);
    }
}

static void thread_started(void)
{
    int saved_errno = errno;
    const struct thread_record *self = running ? thread_self() : NULL;
    if (self)
        lives_thread_started(self);
    lock_hooks_thread_started();
    errno = saved_errno;
}

static void thread_ending(void)
{
    int saved_errno = errno;
    const struct thread_record *self = running ? thread_self() : NULL;
    if (self)
        lives_thread_ending(self, &queue);
    locks_thread_ending();
    errno = saved_errno;
}

static void before_unload(void)
{
    if (queue.drained != queue.claimed && lock_take_within(&lock, LONGEST_WAIT)) {
        stack_queue_drain(&queue, add_event, 0);
        lock_release(&lock);
    }
}

const struct backend wall_backend = {
    .name = "wall",
    .kind = BACKEND_ON_REQUEST,
    .needs = "cpu",
    .can_peek = true,
    .counts_sleep = true,
    .probe = probe,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
    .status = status,
    .tick = tick,
    .after_fork = after_fork,
    .before_user_change = before_user_change,
    .thread_started = thread_started,
    .thread_ending = thread_ending,
    .before_unload = before_unload,
};
