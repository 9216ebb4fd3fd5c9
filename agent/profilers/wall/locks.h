/* Timing the waits for locks, for the waiter and for the holder.
 *
 * A waiter enters itself in a slot that the lock's address picks, and the slot adds up the time of
 * all its waiters. Whoever unlocks takes that sum, and is charged it with its own stack. Time
 * during which the lock was free, while a waiter was waking, goes to no holder.
 */
#pragma once

#include "os/thread_registry.h"
#include "profilers/wall/tally.h"
#include "unwind/caller.h"
#include "util/hash.h"

enum { LOCK_SLOT_BITS = 12, WAITER_BITS = 14 };

struct lock_slot {
    const void *_Atomic lock;
    /* The number of waiters in the low bits; above them, the sum of the moments since which each
     * has waited without anybody being charged. */
    _Atomic uint64_t waiters;
};

extern HIDDEN struct lock_slot lock_slots[1 << LOCK_SLOT_BITS];

ALWAYS_INLINE struct lock_slot *lock_slot_of(const void *lock)
{
    return &lock_slots[spread((uintptr_t)lock, LOCK_SLOT_BITS)];
}

ALWAYS_INLINE bool locks_has_waiters(const void *lock)
{
    const struct lock_slot *slot = lock_slot_of(lock);
    return atomic_load_explicit(&slot->waiters, memory_order_relaxed) % (1 << WAITER_BITS) != 0 &&
           atomic_load_explicit(&slot->lock, memory_order_relaxed) == lock;
}

/* Where this thread last took some locks. A function often ends by jumping to the unlock, and is
 * then no longer on the stack; this is how to charge it all the same. */
enum { ACQUISITION_BITS = 2 };

struct acquisition {
    const void *lock;
    uintptr_t return_address, sp;
};

extern HIDDEN _Thread_local struct acquisition lock_acquisitions[1 << ACQUISITION_BITS];

ALWAYS_INLINE struct acquisition *acquisition_of(const void *lock)
{
    return &lock_acquisitions[spread((uintptr_t)lock, ACQUISITION_BITS)];
}

#define NOTE_ACQUISITION(lock)                                                                  \
    (*acquisition_of(lock) = (struct acquisition){lock, (uintptr_t)__builtin_return_address(0), \
                                                  (uintptr_t)__builtin_dwarf_cfa()})

/* For the hooks. They keep errno, and never touch the lock itself. */

/* `holder` is where the lock has its holder's id, or NULL. */
void locks_begin_wait(const void *lock, const pid_t *holder);
void locks_end_wait(bool acquired, struct caller caller);

/* Before an unlock: how long others have waited for this holder. Charge it after the unlock. */
uint64_t locks_take_waited(const void *lock);
void locks_charge_holder(const void *lock, uint64_t waited, struct caller caller);

/* A thread that was cancelled in a wait never ended it. */
void locks_thread_ending(void);

/* These need the command lock. */

bool locks_start(struct stack_queue *queue);
void locks_stop(void);
void locks_new_span(void);
void locks_after_fork(void);

/* No holder is to be charged for the waiting so far. */
void locks_forget_waited(void);

/* A wait that is going on. Its addresses may be unmapped at any moment. */
struct lock_wait {
    uint64_t start; /* 0 if there is none */
    uintptr_t lock, holder_field;
};

struct lock_wait locks_wait_of(const struct thread_record *thread);

/* For a wait that the thread has left by longjmp(). */
void locks_abandon_wait(const struct thread_record *thread, struct lock_wait wait);
