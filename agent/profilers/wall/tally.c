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

static bool add(struct tally *tally, struct stack_sums *sums, struct stack_key key, uint64_t time,
                uint64_t count)
{
    struct stack_sum *sum = key.node != NODE_NONE ? stack_sums_get(sums, key) : NULL;
    if (sum) {
        sum->time += time;
        sum->count += count;
        if (count == 1 && time > sum->longest)
            sum->longest = time;
    }
    tally->lost += !sum;
    return sum;
}

static void note_length(struct tally *tally, struct stack_key key, uint64_t length)
{
    struct stack_sum *sum = key.node != NODE_NONE ? stack_sums_get(&tally->lock_waits, key) : NULL;
    if (sum && length > sum->longest)
        sum->longest = length;
}

void tally_event(struct tally *tally, const struct stack_event *event, uint32_t node)
{
    struct tallied_thread *thread = tally_thread(tally, event->tid);
    if (!thread) {
        tally->lost++;
        return;
    }
    if (thread->tid && event->thread_name[0])
        memcpy(thread->name, event->thread_name, THREAD_NAME_SIZE);
    struct stack_key key = {thread->tid, node, event->detail};
    uint32_t count = event->kind >> TALLY_COUNT_SHIFT;
    switch (event->kind % (1 << TALLY_COUNT_SHIFT)) {
    case TALLY_LIVED:
        thread->life += event->time;
        if (thread->tid && event->detail && thread->routine_node == NODE_WHOLE_ROOT)
            thread->routine_node = stacks_intern_routine(event->detail);
        break;
    case TALLY_RAN:
        thread->running += event->time;
        thread->ready += event->detail;
        break;
    case TALLY_LOCK_WAIT:
        add(tally, &tally->lock_waits, key, event->time, count);
        tally->has_estimated_locks |= count > 1;
        break;
    case TALLY_LOCK_LENGTH:
        note_length(tally, key, event->time);
        break;
    default:
        add(tally, &tally->lock_holds, key, event->time, 0);
    }
}

void tally_sleep(struct tally *tally, struct stack_key key, uint64_t time, unsigned samples)
{
    struct tallied_thread *thread = tally_thread(tally, key.tid);
    if (!thread)
        return;
    key.tid = thread->tid;
    if (add(tally, &tally->sleeps, key, time, samples))
        thread->seen_asleep += time;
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
