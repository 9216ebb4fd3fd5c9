#include "profilers/timeline/thread_table.h"

#include <string.h>
#include <unistd.h>

#include "os/descriptor.h"
#include "os/thread_registry.h"
#include "profilers/timeline/thread_events.h"
#include "util/clock.h"
#include "util/pages.h"

/* A thread that ran for all but this part of an interval can't have waited enough to show. */
enum { BUSY_MARGIN = 100, FILES_HELD_MAX = 32 };

#define SHORTEST_BLOCK (20 * MILLISECOND)
#define SEARCH_INTERVAL (50 * MILLISECOND)

/* What a thread did in one interval. A busy one wanted a CPU for nearly all of it. */
enum activity { MIXED, ASLEEP, BUSY };

struct thread {
    pid_t tid;       /* 0 in a free entry */
    struct row *row; /* NULL once it has ended, though the kernel may list it a while longer */
    int schedstat;
    char name[THREAD_NAME_MAX];
    uint64_t read_at, running, waiting;
    struct ticks ticks;
    uint64_t settled_running; /* when the ticks were read */
    uint64_t blocked_since;   /* 0 unless it didn't run in the last interval */
    enum activity activity;   /* in the last interval */
    uint64_t last_blocked;    /* how much of the last interval it was blocked */
};

static struct thread *threads; /* never moves, since descriptors' slots are in it */
static size_t used, listed;
static size_t unfollowed;
static bool waits_unknown, steady;
static uint64_t last_search, last_serial;

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static struct thread *find(pid_t tid)
{
    for (size_t i = 0; i < used; i++)
        if (threads[i].tid == tid)
            return &threads[i];
    return NULL;
}

static struct thread *follow(pid_t tid, uint64_t since, bool started)
{
    struct thread *thread = find(0);
    if (!thread && used == THREAD_TABLE_MAX)
        return NULL;
    if (!thread)
        thread = &threads[used++];
    *thread = (struct thread){
        .tid = tid, .row = rows_add(tid, since, started), .schedstat = -1, .read_at = since};
    listed++;
    steady = false;
    return thread;
}

static void name_row(struct thread *thread, const char name[THREAD_NAME_MAX])
{
    if (thread->row->tid)
        memcpy(thread->row->name, name, THREAD_NAME_MAX);
}

static void read_name(struct thread *thread)
{
    if (thread->row->tid)
        thread_name(thread->tid, thread->name, sizeof(thread->name));
    name_row(thread, thread->name);
}

static uint64_t read_waiting(struct thread *thread)
{
    uint64_t waiting = thread->waiting;
    int *slot = thread - threads < FILES_HELD_MAX ? &thread->schedstat : NULL;
    if (!thread_runqueue_time(thread->tid, slot, &waiting) && thread->tid == getpid())
        waits_unknown = true;
    return waiting;
}

static void note_block(struct thread *thread, uint64_t end)
{
    if (thread->blocked_since && end > thread->blocked_since + SHORTEST_BLOCK)
        row_note_block(thread->row,
                       (struct block){thread->blocked_since, end - thread->blocked_since});
}

/* A thread that has been asleep or busy most likely stayed so until it changed, once. */
static void place_in_row(const struct thread *thread, uint64_t now, uint64_t ran, uint64_t waited)
{
    uint64_t from = thread->read_at, blocked = excess(excess(now, from), ran + waited);
    uint64_t begin = thread->activity == ASLEEP ? from + blocked : from;
    uint64_t end = thread->activity == BUSY ? now - blocked : now;
    if (begin > from)
        row_account(thread->row, from, begin, 0, 0);
    row_account(thread->row, begin, end, ran, waited);
    if (end < now)
        row_account(thread->row, end, now, 0, 0);
}

/* A block's ends lie somewhere in the intervals around it, so it gets half of their blocked time.
 */
static void account(struct thread *thread, uint64_t now, uint64_t running, uint64_t waiting)
{
    uint64_t ran = excess(running, thread->running);
    uint64_t waited = excess(waiting, thread->waiting);
    uint64_t elapsed = excess(now, thread->read_at);
    uint64_t blocked = excess(elapsed, ran + waited);
    enum activity activity = !ran ? ASLEEP : blocked < elapsed / 4 ? BUSY : MIXED;
    place_in_row(thread, now, ran, waited);
    steady &= activity == thread->activity && activity != MIXED;
    thread->activity = activity;
    if (ran) {
        note_block(thread, thread->read_at + blocked / 2 - excess(ran + waited, elapsed));
        thread->blocked_since = 0;
    } else if (!thread->blocked_since) {
        uint64_t since = thread->read_at - thread->last_blocked / 2;
        thread->blocked_since = since > thread->row->start ? since : thread->row->start;
    }
    thread->last_blocked = blocked;
    thread->read_at += elapsed;
    thread->running += ran;
    thread->waiting += waited;
}

static void account_system(struct thread *thread, struct ticks ticks)
{
    uint64_t all = excess(ticks.all, thread->ticks.all);
    uint64_t system = excess(all, excess(ticks.user, thread->ticks.user));
    uint64_t ran = thread->running - thread->settled_running;
    if (all)
        thread->row->system += (uint64_t)((double)ran * (double)system / (double)all);
    thread->ticks = ticks;
    thread->settled_running = thread->running;
}

static void end_row(struct thread *thread)
{
    if (thread->row) {
        note_block(thread, thread->read_at);
        thread->row->ended = thread->row->tid != 0;
    }
    thread->row = NULL;
    descriptor_close(&thread->schedstat);
}

static void forget(struct thread *thread)
{
    end_row(thread);
    thread->tid = 0;
    listed--;
}

static void on_thread_start(const struct thread_event *event)
{
    struct thread *known = find(event->tid);
    if (known && known->row)
        return;
    if (known)
        forget(known);
    if (!follow(event->tid, event->time, true))
        unfollowed++;
}

static void on_thread_end(const struct thread_event *event)
{
    struct thread *thread = find(event->tid);
    if (!thread || !thread->row)
        return;
    account(thread, event->time, event->running, event->waiting);
    account_system(thread, event->ticks);
    name_row(thread, event->name);
    end_row(thread);
    uint64_t running;
    if (!thread_cpu_time(thread->tid, &running))
        forget(thread);
}

static void take_events(void)
{
    for (struct thread_event event; thread_events_take(&event);)
        (event.ending ? on_thread_end : on_thread_start)(&event);
}

static void read_thread(struct thread *thread, bool thoroughly)
{
    pid_t tid = thread->tid;
    uint64_t running;
    /* After a restart of the control thread, its ID is the old one for a moment. */
    if (tid == threads_agent_id()) {
        if (thread->row)
            row_discard(thread->row);
        forget(thread);
        return;
    }
    if (!thread_cpu_time(tid, &running)) {
        take_events(); /* its end may have been queued a moment ago */
        if (thread->tid == tid)
            forget(thread);
        return;
    }
    if (!thread->row)
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    uint64_t elapsed = now - thread->read_at;
    uint64_t ran = excess(running, thread->running);
    bool may_have_waited = thoroughly || (ran && ran < elapsed - elapsed / BUSY_MARGIN);
    account(thread, now, running, may_have_waited ? read_waiting(thread) : thread->waiting);
}

static bool is_new(pid_t tid, uint64_t *running)
{
    return tid != threads_agent_id() && !find(tid) && thread_cpu_time(tid, running);
}

static void follow_existing(pid_t tid)
{
    uint64_t running;
    if (!is_new(tid, &running))
        return;
    struct thread *thread = follow(tid, clock_read(CLOCK_MONOTONIC), false);
    if (!thread) {
        unfollowed++;
        return;
    }
    thread->running = thread->settled_running = running;
    thread->ticks = thread_ticks(tid);
    thread->waiting = read_waiting(thread);
    read_name(thread);
}

/* For threads that no hook announces: glibc's own, and those of clone(). */
static void follow_unannounced(pid_t tid)
{
    uint64_t running;
    take_events();
    struct thread *thread = is_new(tid, &running) ? follow(tid, last_search, true) : NULL;
    if (thread)
        read_name(thread);
}

/* Visits the threads that have entered the registry since the last search. */
static void search(void (*visit)(pid_t tid))
{
    thread_registry_refresh();
    uint64_t newest = thread_registry_last_serial();
    FOR_EACH_LIVE_THREAD (record)
        if (record->serial > last_serial)
            visit(record->tid);
    last_serial = newest;
}

static void read_all(bool thoroughly)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    take_events();
    if (thoroughly || now - last_search >= SEARCH_INTERVAL) {
        search(follow_unannounced);
        last_search = now;
    }
    for (size_t i = 0; i < used; i++)
        if (threads[i].tid)
            read_thread(&threads[i], thoroughly);
}

bool thread_table_start(bool forked)
{
    threads = pages_map(THREAD_TABLE_MAX * sizeof(*threads));
    if (!threads || !thread_events_prepare()) {
        thread_table_stop();
        return false;
    }
    for (struct thread_event stale; thread_events_take(&stale);)
        continue;
    last_search = clock_read(CLOCK_MONOTONIC);
    last_serial = 0;
    if (forked)
        follow(getpid(), last_search, false);
    else
        search(follow_existing);
    return true;
}

void thread_table_stop(void)
{
    for (size_t i = 0; i < used; i++)
        descriptor_close(&threads[i].schedstat);
    pages_unmap(threads, THREAD_TABLE_MAX * sizeof(*threads));
    threads = NULL;
    used = listed = 0;
}

bool thread_table_read(void)
{
    steady = true;
    read_all(false);
    return steady;
}

void thread_table_sleep_until(uint64_t time)
{
    for (struct thread *thread = threads; thread < threads + used; thread++)
        if (thread->tid && thread->row && thread->read_at < time)
            account(thread, time, thread->running, thread->waiting);
}

void thread_table_settle(void)
{
    read_all(true);
    for (size_t i = 0; i < used; i++) {
        struct thread *thread = &threads[i];
        if (!thread->row)
            continue;
        account_system(thread, thread_ticks(thread->tid));
        note_block(thread, thread->read_at);
        read_name(thread);
    }
}

void thread_table_new_span(void)
{
    unfollowed = 0;
    waits_unknown = false;
    thread_events_forget_dropped();
    for (size_t i = 0; i < used; i++) {
        struct thread *thread = &threads[i];
        if (!thread->row)
            continue;
        thread->row = rows_add(thread->tid, thread->read_at, false);
        thread->blocked_since = thread->last_blocked = 0;
        name_row(thread, thread->name);
    }
}

size_t thread_table_count(void)
{
    return listed;
}

struct thread_table_losses thread_table_losses(void)
{
    return (struct thread_table_losses){unfollowed, thread_events_dropped(), waits_unknown};
}
