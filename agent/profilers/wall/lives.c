#include "profilers/wall/lives.h"

#include <pthread.h>
#include <sys/prctl.h>

#include "os/descriptor.h"
#include "os/threads.h"
#include "profilers/wall/locks.h"
#include "profilers/wall/pace.h"
#include "profilers/wall/sleeper.h"
#include "unwind/stacks.h"
#include "util/pages.h"

#define LONGEST_WAIT (200 * MILLISECOND)
#define SHORTEST_STRETCH (10 * MILLISECOND)
#define CLOCKS_INTERVAL (100 * MILLISECOND) /* for a thread that may end unannounced */

/* Up to so many sleepers are checked at every look. More take turns. */
enum { SLEEPERS_PER_LOOK = 32, FILES_HELD_MAX = 32 };

struct clocks {
    uint64_t now, running, ready;
};

struct life {
    struct lock lock; /* for the members up to `clocks`, which the thread itself changes too */
    _Atomic uint64_t serial; /* of the thread, or 0 while it is not followed */
    uint64_t ended_serial;
    struct clocks clocks; /* as last reported */

    /* The rest is the control thread's. */
    uint64_t seen_serial, seen_at, seen_running;
    struct stack_key place; /* where it slept then; its node is NODE_NONE if it was awake */
    uint64_t asleep_since;
};

static struct life *lives;     /* by the registry's index */
static _Atomic uint64_t *dues; /* of each one's next look; apart, since most are passed over */
static int files[FILES_HELD_MAX];
static _Atomic bool following;
static size_t sleeper_count;

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static int *file_of(const struct thread_record *thread)
{
    return thread->index < FILES_HELD_MAX ? &files[thread->index] : NULL;
}

static void follow(const struct thread_record *thread)
{
    struct life *life = &lives[thread->index];
    if (life->serial == thread->serial || !lock_take_within(&life->lock, LONGEST_WAIT))
        return;
    if (following && life->serial != thread->serial && life->ended_serial != thread->serial) {
        life->clocks = (struct clocks){.now = clock_read(CLOCK_MONOTONIC)};
        thread_cpu_time(thread->tid, &life->clocks.running);
        thread_runqueue_time(thread->tid, NULL, &life->clocks.ready);
        life->serial = thread->serial;
        dues[thread->index] = 0;
    }
    lock_release(&life->lock);
}

/* Fills in an TALLY_LIVED and an TALLY_RAN. Returns whether /proc told of the time ready. */
static bool read_clocks(struct life *life, const struct thread_record *thread,
                        struct stack_event events[2])
{
    struct clocks before = life->clocks, *clocks = &life->clocks;
    bool is_whole = true;
    if (thread_cpu_time(thread->tid, &clocks->running)) {
        clocks->now = clock_read(CLOCK_MONOTONIC);
        if (clocks->running != before.running)
            is_whole = thread_runqueue_time(thread->tid, NULL, &clocks->ready);
    }
    events[0] = (struct stack_event){.tid = thread->tid,
                                     .kind = TALLY_LIVED,
                                     .time = clocks->now - before.now,
                                     .detail = (uintptr_t)thread->routine};
    events[1] = (struct stack_event){.tid = thread->tid,
                                     .kind = TALLY_RAN,
                                     .time = excess(clocks->running, before.running),
                                     .detail = excess(clocks->ready, before.ready)};
    return is_whole;
}

static void tally_clocks(struct tally *tally, const struct thread_record *thread)
{
    struct life *life = &lives[thread->index];
    struct stack_event events[2];
    if (!lock_take_within(&life->lock, LONGEST_WAIT))
        return;
    if (life->serial == thread->serial) {
        tally->lacks_ready |= !read_clocks(life, thread, events) && thread_exists(thread->tid);
        const struct tallied_thread *known = tally_find_thread(tally, thread->tid);
        if (!known || !known->name[0] || events[1].time)
            thread_name(thread->tid, events[0].thread_name, THREAD_NAME_SIZE);
        tally_event(tally, &events[0], NODE_NONE);
        tally_event(tally, &events[1], NODE_NONE);
    }
    lock_release(&life->lock);
}

/* Where the thread sleeps. The node is NODE_NONE if it is awake, or woke during the look. */
static struct stack_key find_place(struct tally *tally, const struct thread_record *thread,
                                   uint64_t running)
{
    struct stack_key place = {.tid = thread->tid, .node = NODE_NONE};
    struct sleeper sleeper;
    enum sleeper_state state = sleeper_read(thread->tid, file_of(thread), &sleeper);
    if (state == SLEEPER_AWAKE)
        return place;
    uint32_t node = state == SLEEPER_ASLEEP ? sleeper_stack(&sleeper)
                                            : stacks_intern_routine((uintptr_t)thread->routine);
    struct lock_wait wait = locks_wait_of(thread);
    bool is_elsewhere = state == SLEEPER_ASLEEP && sleeper.call.number >= 0 &&
                        sleeper.call.arguments[0] - wait.lock >= sizeof(pthread_rwlock_t);
    place.detail = wait.start && !is_elsewhere ? REASON_LOCK
                   : state == SLEEPER_ASLEEP   ? reason_of_call(&sleeper.call)
                                               : REASON_OTHER;
    uint64_t running_after;
    if (thread_cpu_time(thread->tid, &running_after) && running_after == running) {
        place.node = node;
        tally->lacks_stacks |= state == SLEEPER_HIDDEN;
        if (wait.start && is_elsewhere)
            locks_abandon_wait(thread, wait);
    }
    return place;
}

static void note_stretch(struct tally *tally, const struct life *life, uint64_t end)
{
    if (life->place.node != NODE_NONE && end > life->asleep_since + SHORTEST_STRETCH)
        tally_stretch(tally,
                      (struct stretch){life->place, life->asleep_since, end - life->asleep_since});
}

static void begin_looking(struct life *life, const struct thread_record *thread)
{
    if (file_of(thread))
        descriptor_close(file_of(thread));
    life->seen_serial = thread->serial;
    life->seen_at = life->clocks.now;
    life->seen_running = life->clocks.running;
    life->place.node = NODE_NONE;
}

/* If the thread ran in between, it changed places at some moment, so each gets half the time. A
 * look that came late, as on a busy machine, has seen no more for that, and weighs no more. */
static void look_at(struct tally *tally, const struct thread_record *thread, uint64_t now,
                    uint64_t period)
{
    struct life *life = &lives[thread->index];
    uint64_t running, elapsed = excess(now, life->seen_at);
    if (!thread_cpu_time(thread->tid, &running))
        return;
    bool has_run = running != life->seen_running;
    uint64_t planned = excess(dues[thread->index], life->seen_at) + 2 * period;
    uint64_t weight = !has_run ? elapsed : (elapsed < planned ? elapsed : planned) / 2;
    if (life->place.node == NODE_NONE || has_run) {
        uint64_t change = life->seen_at + (has_run ? elapsed / 2 : 0);
        if (life->place.node != NODE_NONE)
            tally_sleep(tally, life->place, weight, 0);
        note_stretch(tally, life, change);
        life->place = find_place(tally, thread, running);
        life->asleep_since = change;
    }
    if (life->place.node != NODE_NONE)
        tally_sleep(tally, life->place, weight, 1);
    life->seen_at = now;
    life->seen_running = running;
}

/* NULL if no thread that is followed has this record. It closes the last sleep of one that had. */
static struct life *life_of(struct tally *tally, const struct thread_record *thread)
{
    struct life *life = &lives[thread->index];
    bool is_live = thread->state == THREAD_LIVE;
    if (is_live)
        follow(thread);
    if (life->serial != life->seen_serial) {
        note_stretch(tally, life, life->seen_at);
        life->place.node = NODE_NONE;
    }
    if (!is_live || life->serial != thread->serial)
        return NULL;
    if (life->seen_serial != thread->serial)
        begin_looking(life, thread);
    return life;
}

uint64_t lives_look(struct tally *tally, uint64_t period)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    uint64_t longest_pause = sleeper_count / SLEEPERS_PER_LOOK * 10 * MILLISECOND;
    if (period > USUAL_PERIOD && longest_pause < LONGEST_PERIOD) /* over budget */
        longest_pause = LONGEST_PERIOD;
    uint64_t used = 0;
    sleeper_count = 0;
    for (size_t i = 0, count = thread_registry_size(); i < count; i++) {
        if (dues[i] > now + period / 2) {
            sleeper_count++;
            continue;
        }
        const struct thread_record *thread = thread_registry_at(i);
        struct life *life = life_of(tally, thread);
        if (!life)
            continue;
        uint64_t running = life->seen_running;
        look_at(tally, thread, now, period);
        used += excess(life->seen_running, running);
        if (life->place.node != NODE_NONE) {
            uint64_t pause = excess(now, life->asleep_since) / 4;
            dues[i] = now + (pause < longest_pause ? pause : longest_pause);
            sleeper_count++;
        }
        if (!thread->announced && life->seen_running != life->clocks.running &&
            now > life->clocks.now + CLOCKS_INTERVAL && thread->tid != getpid())
            tally_clocks(tally, thread);
    }
    return used;
}

static void note_open_wait(struct tally *tally, const struct thread_record *thread, uint32_t node)
{
    struct lock_wait wait = locks_wait_of(thread);
    struct tallied_thread *tallied = wait.start ? tally_thread(tally, thread->tid) : NULL;
    if (tallied)
        tallied->open_wait = (struct open_wait){
            wait.start, wait.lock,
            node != NODE_NONE ? node : stacks_intern_routine((uintptr_t)thread->routine)};
}

void lives_settle(struct tally *tally)
{
    tally->settled_at = clock_read(CLOCK_MONOTONIC);
    for (size_t i = 0; i < tally->thread_count; i++)
        tally->threads[i].open_wait.start = 0;
    for (size_t i = 0; i < thread_registry_size(); i++) {
        const struct thread_record *thread = thread_registry_at(i);
        struct life *life = life_of(tally, thread);
        if (!life)
            continue;
        uint64_t now = clock_read(CLOCK_MONOTONIC);
        look_at(tally, thread, now, pace_period(now));
        note_stretch(tally, life, now);
        note_open_wait(tally, thread, life->place.node);
        tally_clocks(tally, thread);
    }
}

static uint32_t sleeping_place_of(pid_t tid)
{
    FOR_EACH_LIVE_THREAD (thread)
        if (thread->tid == tid && lives[thread->index].seen_serial == thread->serial)
            return lives[thread->index].place.node;
    return NODE_NONE;
}

void lives_charge_holders(struct tally *tally)
{
    sleeper_open_memory();
    FOR_EACH_LIVE_THREAD (thread) {
        struct lock_wait wait = locks_wait_of(thread);
        struct stack_event event = {.kind = TALLY_LOCK_HELD, .detail = wait.lock};
        if (!wait.start || !wait.holder_field || !locks_has_waiters((const void *)wait.lock) ||
            !sleeper_read_memory(wait.holder_field, &event.tid, sizeof(event.tid)))
            continue;
        uint32_t node = sleeping_place_of(event.tid);
        if (node == NODE_NONE)
            continue;
        event.time = event.length = locks_take_waited((const void *)wait.lock);
        tally_event(tally, &event, node);
    }
}

void lives_new_span(void)
{
    for (size_t i = 0; lives && i < thread_registry_size(); i++) {
        lives[i].place.node = NODE_NONE;
        dues[i] = 0;
    }
}

void lives_open_files(struct tally *tally)
{
    struct sleeper unused;
    sleeper_open_memory();
    FOR_EACH_LIVE_THREAD (thread)
        if (file_of(thread) && life_of(tally, thread))
            sleeper_read(thread->tid, file_of(thread), &unused);
}

bool lives_start(void)
{
    if (!dues)
        dues = pages_map(THREAD_RECORDS_MAX * sizeof(*dues));
    if (dues && !lives) {
        lives = pages_map(THREAD_RECORDS_MAX * sizeof(*lives));
        for (size_t i = 0; i < FILES_HELD_MAX; i++)
            files[i] = -1;
    }
    following = lives;
    FOR_EACH_LIVE_THREAD (thread)
        if (following)
            follow(thread);
    return following;
}

void lives_stop(void)
{
    following = false;
    for (size_t i = 0; lives && i < thread_registry_size(); i++)
        lives[i].serial = lives[i].seen_serial = 0;
    for (size_t i = 0; lives && i < FILES_HELD_MAX; i++)
        descriptor_close(&files[i]);
    lives_new_span();
    sleeper_close_memory();
}

void lives_after_fork(void)
{
    lives_stop();
    pages_unmap(lives, THREAD_RECORDS_MAX * sizeof(*lives));
    lives = NULL;
}

void lives_thread_started(const struct thread_record *self)
{
    if (following)
        follow(self);
}

void lives_thread_ending(const struct thread_record *self, struct stack_queue *queue)
{
    struct life *life = following ? &lives[self->index] : NULL;
    struct stack_event events[2];
    if (!life || !lock_take_within(&life->lock, LONGEST_WAIT))
        return;
    if (life->serial == self->serial) {
        read_clocks(life, self, events);
        prctl(PR_GET_NAME, events[0].thread_name);
        stack_queue_post(queue, &events[0], (struct backtrace){0});
        stack_queue_post(queue, &events[1], (struct backtrace){0});
    }
    life->serial = 0;
    life->ended_serial = self->serial;
    lock_release(&life->lock);
}
