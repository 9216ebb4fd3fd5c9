#include "os/thread_registry.h"

#include <unistd.h>

#include "os/threads.h"
#include "util/lock.h"
#include "util/pages.h"

/* The holder may be a thread that a fatal signal stopped. */
#define LONGEST_WAIT (200 * MILLISECOND)

static struct thread_record *_Atomic records;
static _Atomic size_t size;
static _Thread_local struct thread_record *own_record;

/* Held to make a record live, so that no thread gets two. No other lock is taken under it. */
static struct lock lock;
static _Atomic uint64_t last_serial;

size_t thread_registry_size(void)
{
    return size;
}

struct thread_record *thread_registry_at(size_t index)
{
    return &records[index];
}

struct thread_record *thread_registry_next(const struct thread_record *previous)
{
    for (size_t i = previous ? previous->index + 1 : 0; i < size; i++)
        if (records[i].state == THREAD_LIVE)
            return &records[i];
    return NULL;
}

uint64_t thread_registry_last_serial(void)
{
    return last_serial;
}

static struct thread_record *find(pid_t tid, enum thread_state state)
{
    for (size_t i = 0; i < size; i++)
        if (records[i].tid == tid && records[i].state == state)
            return &records[i];
    return NULL;
}

struct thread_record *thread_self(void)
{
    /* A thread made by clone() may share its thread-local storage with another. */
    pid_t tid = gettid();
    if (own_record && own_record->tid == tid)
        return own_record;
    struct thread_record *found = find(tid, THREAD_LIVE);
    if (!own_record)
        own_record = found;
    return found;
}

static bool map_records(void)
{
    if (records)
        return true;
    size_t bytes = THREAD_RECORDS_MAX * sizeof(*records);
    struct thread_record *none = NULL, *mapped = pages_map(bytes);
    if (!atomic_compare_exchange_strong(&records, &none, mapped))
        pages_unmap(mapped, bytes);
    return records;
}

/* Takes a record from its state, if that is still the same. */
static bool take(struct thread_record *record, enum thread_state state)
{
    if (!atomic_compare_exchange_strong(&record->state, &state, THREAD_RESERVED))
        return false;
    record->tid = 0;
    return true;
}

/* The record may pass to a new thread during the test, which its id then shows. */
static bool take_if_gone(struct thread_record *record, enum thread_state state)
{
    pid_t tid = record->tid;
    if (thread_exists(tid) ||
        !atomic_compare_exchange_strong(&record->state, &state, THREAD_RESERVED))
        return false;
    if (atomic_compare_exchange_strong(&record->tid, &tid, 0))
        return true;
    record->state = state;
    return false;
}

static struct thread_record *claim(void)
{
    for (size_t i = 0; map_records() && i < THREAD_RECORDS_MAX; i++) {
        struct thread_record *record = &records[i];
        enum thread_state state = record->state;
        if (state == THREAD_FREE ? !take(record, state)
                                 : state != THREAD_ENDING || !take_if_gone(record, state))
            continue;
        record->index = i;
        for (size_t old = size; old <= i && !atomic_compare_exchange_weak(&size, &old, i + 1);)
            continue;
        return record;
    }
    return NULL;
}

struct thread_record *thread_reserve(thread_routine *routine, void *argument)
{
    struct thread_record *record = claim();
    if (record) {
        record->routine = routine;
        record->argument = argument;
    }
    return record;
}

void thread_cancel_reservation(struct thread_record *reserved)
{
    reserved->state = THREAD_FREE;
}

/* The state comes before the count, so that whoever sees the serial also sees the record. */
static void make_live(struct thread_record *record, pid_t tid, bool announced)
{
    record->tid = tid;
    record->announced = announced;
    record->serial = last_serial + 1;
    record->state = THREAD_LIVE;
    last_serial++;
}

struct thread_record *thread_announce(struct thread_record *reserved)
{
    pid_t tid = gettid();
    lock_take(&lock);
    struct thread_record *discovered = find(tid, THREAD_LIVE);
    if (discovered) {
        discovered->routine = reserved->routine;
        discovered->announced = true;
        thread_cancel_reservation(reserved);
    } else {
        make_live(reserved, tid, true);
    }
    lock_release(&lock);
    own_record = discovered ? discovered : reserved;
    return own_record;
}

void thread_announce_end(struct thread_record *thread)
{
    thread->state = THREAD_ENDING;
}

struct thread_record *thread_registry_add(pid_t tid)
{
    struct thread_record *record = find(tid, THREAD_LIVE);
    if (record || tid == threads_agent_id() || !lock_take_within(&lock, LONGEST_WAIT))
        return record;
    record = find(tid, THREAD_LIVE);
    if (!record && !find(tid, THREAD_ENDING) && thread_exists(tid)) {
        record = thread_reserve(NULL, NULL);
        if (record)
            make_live(record, tid, false);
    }
    lock_release(&lock);
    return record;
}

static void add_listed(pid_t tid, void *unused)
{
    (void)unused;
    thread_registry_add(tid);
}

/* Returns how many threads are left. */
static size_t free_the_gone(void)
{
    size_t left = 0;
    for (size_t i = 0; i < size; i++) {
        struct thread_record *record = &records[i];
        enum thread_state state = record->state;
        bool may_be_gone = state == THREAD_ENDING || (state == THREAD_LIVE && !record->announced);
        if (may_be_gone && take_if_gone(record, state))
            record->state = THREAD_FREE;
        else
            left += state == THREAD_LIVE || state == THREAD_ENDING;
    }
    return left;
}

/* Without /proc, the threads from before an attach are found by asking for each id. They mostly lie
 * between the process's and the control thread's. */
static void probe_ids(void)
{
    enum { PROBES_EACH_WAY = 1 << 15 };
    static bool probed;
    pid_t first = getpid(), last = threads_agent_id();
    for (pid_t step = 1; !probed && step <= PROBES_EACH_WAY && first + step != last; step++) {
        if (thread_exists(first + step))
            thread_registry_add(first + step);
        if (last - step > 0 && thread_exists(last - step))
            thread_registry_add(last - step);
    }
    probed = true;
}

void thread_registry_refresh(void)
{
    thread_registry_add(getpid());
    size_t known = free_the_gone();
    /* While the control thread has no id it may be coming or going, and would seem the program's.
     */
    if (!threads_agent_id() || known >= THREAD_RECORDS_MAX)
        return;
    size_t listed = threads_count();
    if (listed == 0)
        probe_ids();
    else if (listed != known + 1)
        threads_each(add_listed, NULL);
}

void thread_registry_after_fork(void)
{
    lock.state = LOCK_FREE;
    for (size_t i = 0; i < size; i++) {
        records[i].tid = 0;
        records[i].state = THREAD_FREE;
    }
    if (own_record)
        make_live(own_record, getpid(), false);
}
