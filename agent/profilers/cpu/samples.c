#include "profilers/cpu/samples.h"

#include <string.h>

#include "unwind/stacks.h"
#include "util/pages.h"

static struct sampled_thread *find_thread(const struct samples *samples, pid_t tid)
{
    const struct stack_sum *id =
        stack_sums_find(&samples->thread_ids, (struct stack_key){.tid = tid});
    return id ? &samples->threads[id->count - 1] : NULL;
}

static struct sampled_thread *get_thread(struct samples *samples, pid_t tid)
{
    struct sampled_thread *thread = find_thread(samples, tid);
    if (thread)
        return thread;
    if (tid && samples->thread_count >= SAMPLED_THREADS_MAX)
        return get_thread(samples, 0);
    struct stack_sum *id =
        pages_reserve(&samples->threads, &samples->thread_capacity, samples->thread_count + 1,
                      sizeof(*thread))
            ? stack_sums_get(&samples->thread_ids, (struct stack_key){.tid = tid})
            : NULL;
    if (!id)
        return NULL;
    thread = &samples->threads[samples->thread_count];
    *thread = (struct sampled_thread){.tid = tid};
    id->count = ++samples->thread_count;
    return thread;
}

static bool add_to_stack(struct samples *samples, struct sampled_thread *thread, uint32_t node,
                         uint64_t time, unsigned count, bool is_system)
{
    struct stack_key key = {thread->tid, node, 2 * (thread - samples->threads) + is_system};
    struct stack_sum *sum = node != NODE_NONE ? stack_sums_get(&samples->stacks, key) : NULL;
    if (sum) {
        sum->time += time;
        sum->count += count;
        thread->sampled += time;
        thread->system += is_system ? time : 0;
    }
    return sum;
}

void samples_add(struct samples *samples, const struct stack_event *event, struct backtrace stack)
{
    struct sampled_thread *thread = get_thread(samples, event->tid);
    if (!thread) {
        samples->lost += event->kind == EVENT_SAMPLE;
        return;
    }
    if (thread->tid && event->thread_name[0])
        memcpy(thread->name, event->thread_name, THREAD_NAME_SIZE);
    if (event->kind == EVENT_SAMPLE) {
        samples->lost +=
            !add_to_stack(samples, thread, stacks_intern(stack), event->time, 1, event->detail);
        samples->truncated += stack.truncated;
    } else if (event->kind == EVENT_IN_AGENT) {
        thread->in_agent += event->time;
    } else {
        uint32_t node = stacks_intern_routine(event->detail);
        /* Merged threads have many routines, so theirs go among the stacks. */
        bool is_apart = event->kind == EVENT_UNSAMPLED && thread->tid;
        *(is_apart ? &thread->unsampled : &thread->clock) += event->time;
        if (thread->tid)
            thread->unsampled_node = node;
        else if (event->kind == EVENT_UNSAMPLED)
            add_to_stack(samples, thread, node, event->time, 0, false);
    }
}

bool samples_has_name(const struct samples *samples, pid_t tid)
{
    const struct sampled_thread *thread = find_thread(samples, tid);
    return thread && thread->name[0];
}

void samples_free(struct samples *samples)
{
    stack_sums_free(&samples->stacks);
    stack_sums_free(&samples->thread_ids);
    pages_unmap(samples->threads, samples->thread_capacity * sizeof(*samples->threads));
    *samples = (struct samples){0};
}
