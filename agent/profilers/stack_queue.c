#include "profilers/stack_queue.h"

#include <string.h>

#include "profilers/backends.h"
#include "util/pages.h"

/* An entry is a header, the event, and the addresses. The header is written last, and is never 0;
 * the reader leaves zeroes behind. */
enum { RING_WORDS = 1 << 17, DRAIN_AT = RING_WORDS / 8 };
enum { EVENT_WORDS = sizeof(struct stack_event) / sizeof(uint64_t) };
enum { HEADER_PRESENT = 1, HEADER_TRUNCATED = 2, HEADER_DEPTH_SHIFT = 2 };

bool stack_queue_prepare(struct stack_queue *queue)
{
    if (!queue->words)
        queue->words = pages_map(RING_WORDS * sizeof(uint64_t));
    return queue->words;
}

static void put(struct stack_queue *queue, uint64_t position, const uint64_t *from, size_t count)
{
    _Atomic uint64_t *words = queue->words;
    for (size_t i = 0; i < count; i++)
        atomic_store_explicit(&words[(position + i) % RING_WORDS], from[i], memory_order_relaxed);
}

static void take(struct stack_queue *queue, uint64_t position, uint64_t *to, size_t count)
{
    _Atomic uint64_t *words = queue->words;
    for (size_t i = 0; i < count; i++) {
        to[i] = atomic_load_explicit(&words[(position + i) % RING_WORDS], memory_order_relaxed);
        atomic_store_explicit(&words[(position + i) % RING_WORDS], 0, memory_order_relaxed);
    }
}

bool stack_queue_post(struct stack_queue *queue, const struct stack_event *event,
                      struct backtrace stack)
{
    uint64_t size = 1 + EVENT_WORDS + stack.depth, position, used, event_words[EVENT_WORDS];
    do {
        uint64_t drained = queue->drained;
        position = queue->claimed;
        used = position - drained;
        if (!queue->words || used + size > RING_WORDS) {
            queue->dropped++;
            return false;
        }
    } while (!atomic_compare_exchange_weak(&queue->claimed, &position, position + size));
    memcpy(event_words, event, sizeof(event_words));
    put(queue, position + 1, event_words, EVENT_WORDS);
    put(queue, position + 1 + EVENT_WORDS, stack.addresses, stack.depth);
    queue->words[position % RING_WORDS] = HEADER_PRESENT |
                                          (stack.truncated ? HEADER_TRUNCATED : 0) |
                                          stack.depth << HEADER_DEPTH_SHIFT;
    if (used / DRAIN_AT != (used + size) / DRAIN_AT)
        backends_request_tick();
    return true;
}

static bool await_header(struct stack_queue *queue, uint64_t deadline)
{
    while (!queue->words[queue->drained % RING_WORDS]) {
        if (clock_read(CLOCK_MONOTONIC) >= deadline)
            return false;
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
}

void stack_queue_drain(struct stack_queue *queue, stack_event_visitor *visit, uint64_t patience)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + patience;
    for (uint64_t end = queue->claimed; queue->drained < end && await_header(queue, deadline);) {
        uint64_t position = queue->drained, words[1 + EVENT_WORDS];
        struct stack_event event;
        take(queue, position, words, 1 + EVENT_WORDS);
        memcpy(&event, words + 1, sizeof(event));
        struct backtrace stack = {.addresses = queue->addresses,
                                  .depth = words[0] >> HEADER_DEPTH_SHIFT,
                                  .truncated = words[0] & HEADER_TRUNCATED};
        take(queue, position + 1 + EVENT_WORDS, stack.addresses, stack.depth);
        queue->drained = position + 1 + EVENT_WORDS + stack.depth;
        visit(&event, stack);
    }
}

void stack_queue_after_fork(struct stack_queue *queue)
{
    pages_unmap((void *)queue->words, RING_WORDS * sizeof(uint64_t));
    queue->words = NULL;
    queue->claimed = queue->drained = queue->dropped = 0;
}
