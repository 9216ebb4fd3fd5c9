/* Carries stacks from the program's threads to whoever enters them in the stack table.
 *
 * It is a ring with many writers and one reader. A writer takes no lock and may be in a signal
 * handler; when the ring is full, its event is counted and dropped. Addresses get their modules as
 * they are read, so drain the ring before a library is unloaded.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "unwind/unwinder.h"
#include "util/lock.h"

enum { QUEUED_DEPTH_MAX = 256, THREAD_NAME_SIZE = 16 };

/* The profiler says what the fields mean. */
struct stack_event {
    pid_t tid;
    uint32_t kind;
    uint64_t time, detail;
    union {
        char thread_name[THREAD_NAME_SIZE];
        struct {
            uint64_t start, length;
        };
    };
};

/* Zero it to begin with. */
struct stack_queue {
    _Atomic uint64_t *_Atomic words; /* never unmapped: a writer may be in them at any time */
    _Atomic uint64_t claimed, drained, dropped;
    uintptr_t addresses[QUEUED_DEPTH_MAX]; /* the reader's */
};

/* False if there is no memory. */
bool stack_queue_prepare(struct stack_queue *queue);

/* The stack may be empty. Asks for the backends' tick when the ring begins to fill. */
bool stack_queue_post(struct stack_queue *queue, const struct stack_event *event,
                      struct backtrace stack);

typedef void stack_event_visitor(const struct stack_event *event, struct backtrace stack);

/* Visits the events that were posted before the call. It waits this long for a writer that is
 * halfway, and then leaves the rest for next time. One caller at a time. */
void stack_queue_drain(struct stack_queue *queue, stack_event_visitor *visit, uint64_t patience);

/* In a fork's child, where a writer may have vanished halfway. Prepare it again afterwards. */
void stack_queue_after_fork(struct stack_queue *queue);
