#include "profilers/wall/tally.h"

#include <string.h>

#include "unwind/stacks.h"
#include "util/pages.h"

struct tallied_thread *tally_find_thread(const struct tally *tally, pid_t tid)
{
    const struct stack_sum *id =
        stack_sums_find(&tally->thread_ids, (struct stack_key){.tid = tid});
    return id ? &tally->threads[id->count - 1] : NULL;
}

struct tallied_thread *tally_thread(struct tally *tally, pid_t tid)
{
    struct tallied_thread *thread = tally_find_thread(tally, tid);
    if (thread)
        return thread;
    if (tid && tally->thread_count >= TALLY_THREADS_MAX)
        return tally_thread(tally, 0);
    if (!pages_reserve(&tally->threads, &tally->thread_capacity, tally->thread_count + 1,
                       sizeof(*thread)))
        return NULL;
    struct stack_sum *id = stack_sums_get(&tally->thread_ids, (struct stack_key){.tid = tid});
    if (!id)
        return NULL;
    thread = &tally->threads[tally->thread_count];
    *thread = (struct tallied_thread){.tid = tid, .routine_node = NODE_WHOLE_ROOT};
    id->count = ++tally->thread_count;
    return thread;
}

static bool add(struct tally *tally, struct stack_sums *sums, struct stack_sum added)
{
    struct stack_sum *sum = added.key.node != NODE_NONE ? stack_sums_get(sums, added.key) : NULL;
    if (sum) {
        sum->time += added.time;
        sum->count += added.count;
        if (added.longest > sum->longest)
            sum->longest = added.longest;
    }
    tally->lost += !sum;
    return sum;
}

/* A wait that spans a dump is counted in its first phase, and has its whole length in its last. */
static struct stack_sum part_in_span(const struct tally *tally, struct stack_key key,
                                     uint64_t start, uint64_t end)
{
    start = start > tally->origin ? start : tally->origin;
    uint64_t from = start > tally->counted_until ? start : tally->counted_until;
    if (end <= from)
        return (struct stack_sum){0};
    return (struct stack_sum){
        .key = key, .time = end - from, .count = from == start, .longest = end - start};
}

static void add_wait(struct tally *tally, struct stack_key key, const struct stack_event *event)
{
    struct stack_sum part = part_in_span(tally, key, event->start, event->start + event->length);
    if (!part.time)
        return;
    if (event->time != event->length) {
        part.time = event->time;
        part.count = (event->time + event->length / 2) / event->length;
    }
    add(tally, &tally->lock_waits, part);
}

struct stack_sum tally_open_wait(const struct tally *tally, const struct tallied_thread *thread)
{
    const struct open_wait *wait = &thread->open_wait;
    if (!wait->start || wait->start <= thread->ended_wait_start || wait->node == NODE_NONE)
        return (struct stack_sum){0};
    return part_in_span(tally, (struct stack_key){thread->tid, wait->node, wait->lock}, wait->start,
                        tally->settled_at);
}

void tally_close_waits(struct tally *tally)
{
    for (size_t i = 0; i < tally->thread_count; i++) {
        struct stack_sum part = tally_open_wait(tally, &tally->threads[i]);
        if (part.time)
            add(tally, &tally->lock_waits, part);
        tally->threads[i].open_wait.start = 0;
    }
}

void tally_event(struct tally *tally, const struct stack_event *event, uint32_t node)
{
    struct tallied_thread *thread = tally_thread(tally, event->tid);
    if (!thread) {
        tally->lost++;
        return;
    }
    struct stack_key key = {thread->tid, node, event->detail};
    switch (event->kind) {
    case TALLY_LIVED:
        if (thread->tid && event->thread_name[0])
            memcpy(thread->name, event->thread_name, THREAD_NAME_SIZE);
        thread->life += event->time;
        if (thread->tid && event->detail && thread->routine_node == NODE_WHOLE_ROOT)
            thread->routine_node = stacks_intern_routine(event->detail);
        break;
    case TALLY_RAN:
        thread->running += event->time;
        thread->ready += event->detail;
        break;
    case TALLY_LOCK_WAIT:
        add_wait(tally, key, event);
        thread->ended_wait_start = event->start;
        tally->has_estimated_locks |= event->time != event->length;
        break;
    default:
        add(tally, &tally->lock_holds, (struct stack_sum){.key = key, .time = event->time});
        tally->has_estimated_locks |= event->time != event->length;
    }
}

void tally_sleep(struct tally *tally, struct stack_key key, uint64_t time, unsigned samples)
{
    struct tallied_thread *thread = tally_thread(tally, key.tid);
    if (!thread)
        return;
    key.tid = thread->tid;
    if (!add(tally, &tally->sleeps, (struct stack_sum){.key = key, .time = time, .count = samples}))
        return;
    thread->seen_asleep += time;
    thread->sleeps_seen += samples;
    thread->last_sleep = key;
}

void tally_stretch(struct tally *tally, struct stretch stretch)
{
    struct stretch *shortest = tally->stretches;
    for (struct stretch *each = shortest; each < tally->stretches + tally->stretch_count; each++) {
        if (each->key.tid == stretch.key.tid && each->start == stretch.start) {
            *each = stretch;
            return;
        }
        if (each->duration < shortest->duration)
            shortest = each;
    }
    if (tally->stretch_count < STRETCHES_MAX)
        tally->stretches[tally->stretch_count++] = stretch;
    else if (stretch.duration > shortest->duration)
        *shortest = stretch;
}

void tally_free(struct tally *tally)
{
    stack_sums_free(&tally->sleeps);
    stack_sums_free(&tally->lock_waits);
    stack_sums_free(&tally->lock_holds);
    stack_sums_free(&tally->thread_ids);
    pages_unmap(tally->threads, tally->thread_capacity * sizeof(*tally->threads));
    memset(tally, 0, sizeof(*tally));
}
