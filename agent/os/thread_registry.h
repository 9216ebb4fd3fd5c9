/* The program's threads: one record for each, shared by all profilers.
 *
 * A thread that pthread_create makes announces itself. The others are discovered: the main thread,
 * those from before an attach, glibc's own, and those of clone(). The control thread has no record.
 *
 * Records never move, and are read without a lock. One is reused once its thread is gone, so a
 * profiler that keeps data by `index` should keep `serial` with it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum { THREAD_RECORDS_MAX = 1 << 14 };

typedef void *thread_routine(void *argument);

enum thread_state {
    THREAD_FREE,
    THREAD_RESERVED, /* for a thread that is about to begin */
    THREAD_LIVE,
    THREAD_ENDING, /* it has announced its end, and may still be running destructors */
};

struct thread_record {
    _Atomic enum thread_state state;
    _Atomic pid_t tid;
    uint32_t index;
    bool announced;
    uint64_t serial;         /* rises from 1, and is never used twice */
    thread_routine *routine; /* NULL if unknown */
    void *argument;
    char *_Atomic stacks; /* see signal_stack.h; they stay with the record */
};

/* All records are below this index, whatever their state. */
size_t thread_registry_size(void);
struct thread_record *thread_registry_at(size_t index);

#define FOR_EACH_LIVE_THREAD(thread)                                        \
    for (struct thread_record *thread = thread_registry_next(NULL); thread; \
         thread = thread_registry_next(thread))

struct thread_record *thread_registry_next(const struct thread_record *previous);

/* The calling thread's record, or NULL if it has not been discovered. Safe in a signal handler. */
struct thread_record *thread_self(void);

/* Enters a thread of this process, unless it is known. NULL if there is no room, if the thread is
 * gone or ending, or if the registry is busy. */
struct thread_record *thread_registry_add(pid_t tid);

/* Enters the threads that nothing announced, and frees the records of those that are gone. Cheap if
 * there are none. Call it under the command lock. */
void thread_registry_refresh(void);

/* The newest record's serial. */
uint64_t thread_registry_last_serial(void);

/* Leaves only the calling thread. */
void thread_registry_after_fork(void);

/* For the hook of pthread_create. A reserved record must be announced or cancelled. */
struct thread_record *thread_reserve(thread_routine *routine, void *argument);
void thread_cancel_reservation(struct thread_record *reserved);

/* Returns the calling thread's record, which is another if the thread was discovered first. */
struct thread_record *thread_announce(struct thread_record *reserved);
void thread_announce_end(struct thread_record *thread);
