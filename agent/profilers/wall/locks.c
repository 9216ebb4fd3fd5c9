#include "profilers/wall/locks.h"

#include <string.h>

#include "os/signal_mask.h"
#include "os/signal_stack.h"
#include "unwind/cfi.h"
#include "unwind/machine_code.h"
#include "unwind/stacks.h"
#include "util/compiler.h"
#include "util/own_stack.h"
#include "util/pages.h"
#include "util/self.h"

/* A thread's first so many events in a span all get a stack. After them, one that is shorter than
 * the threshold gets one by chance, and then stands for the threshold's time. */
enum { EXACT_EVENTS = 1000, WAITERS = 1 << WAITER_BITS };
#define THRESHOLD MILLISECOND

/* What the control thread needs to see of a wait. */
struct wait {
    _Alignas(64) _Atomic uint64_t since; /* 0 unless the thread waits */
    _Atomic uintptr_t lock, holder_field;
    _Atomic uint64_t serial; /* of the thread */
};

struct lock_slot lock_slots[1 << LOCK_SLOT_BITS] LARGE;
_Thread_local struct acquisition lock_acquisitions[1 << ACQUISITION_BITS];

static struct wait *waits;                /* by the registry's index */
static struct stack_queue *_Atomic queue; /* NULL while stopped */
static _Atomic unsigned span, forks;

static _Thread_local struct {
    struct thread_record *record;
    struct lock_slot *slot; /* in which it counts as a waiter */
    unsigned span, forks, events;
    uint64_t wait_credit, hold_credit; /* time toward the next stack */
    uint64_t wait_began;               /* 0 unless it waits */
} own;

static uint64_t pack(uint64_t waiters, uint64_t since)
{
    return (waiters * since) << WAITER_BITS | waiters;
}

/* Finding the record takes a system call, so it is kept. */
static struct thread_record *own_record(void)
{
    if (own.forks != forks)
        own = (__typeof__(own)){.forks = forks};
    if (!own.record)
        own.record = thread_self();
    return own.record;
}

/* Starts every waiter's time afresh, less those that leave. Returns the time that had added up. */
static uint64_t restart(struct lock_slot *slot, uint64_t now, unsigned leaving)
{
    uint64_t old = slot->waiters, count;
    do {
        count = old % WAITERS;
        if (count < leaving || count == 0)
            return 0;
    } while (!atomic_compare_exchange_weak(&slot->waiters, &old, pack(count - leaving, now)));
    int64_t waited = (int64_t)(pack(count, now) - old) / WAITERS;
    return waited > 0 ? waited : 0;
}

/* A waiter that gives up leaves its time for the holder, as long as somebody else waits. */
static void leave_slot(uint64_t now, bool acquired)
{
    struct lock_slot *slot = own.slot;
    own.slot = NULL;
    if (slot && !acquired && slot->waiters % WAITERS > 1)
        slot->waiters -= pack(1, now);
    else if (slot)
        restart(slot, now, 1);
}

void locks_begin_wait(const void *lock, const pid_t *holder)
{
    const struct thread_record *self = queue && !self_busy() ? own_record() : NULL;
    if (!self)
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    leave_slot(now, false); /* of a wait that longjmp() ended */
    own.wait_began = now;
    struct wait *wait = &waits[self->index];
    atomic_store_explicit(&wait->lock, (uintptr_t)lock, memory_order_relaxed);
    atomic_store_explicit(&wait->holder_field, (uintptr_t)holder, memory_order_relaxed);
    atomic_store_explicit(&wait->serial, self->serial, memory_order_relaxed);
    atomic_store_explicit(&wait->since, now, memory_order_release);

    /* While two contended locks share a slot, the later one's holders go uncharged. */
    struct lock_slot *slot = lock_slot_of(lock);
    if (slot->lock != lock && slot->waiters % WAITERS == 0)
        slot->lock = lock;
    if (slot->lock == lock) {
        slot->waiters += pack(1, now);
        own.slot = slot;
    }
}

struct posting {
    struct stack_event event;
    struct caller caller;
};

/* Rust takes a lock with no call that a hook could see. But if the function that jumped to the
 * unlock was called directly, that call names it. The stack must have room for one more frame. */
static void restore_tail_caller(struct backtrace *stack)
{
    enum { UNLOCK_FRAMES_MAX = 3 };
    for (size_t i = 0; i < stack->depth && i <= UNLOCK_FRAMES_MAX; i++) {
        uintptr_t called = code_direct_callee(stack->addresses[i]);
        struct frame_info found, callee;
        if (!called || !cfi_find(called, &callee) || callee.function != called ||
            (i > 0 && (!cfi_find(stack->addresses[i - 1] - 1, &found) || found.function == called)))
            continue;
        memmove(stack->addresses + i + 1, stack->addresses + i,
                (stack->depth++ - i) * sizeof(called));
        stack->addresses[i] = called + 1;
        return;
    }
}

static void post(void *pointer)
{
    const struct posting *posting = pointer;
    uintptr_t addresses[QUEUED_DEPTH_MAX];
    struct registers registers = registers_of_caller(posting->caller);
    const struct acquisition *taken = acquisition_of((const void *)posting->event.detail);
    bool is_holder = posting->event.kind == TALLY_LOCK_HELD;
    bool is_known = (uintptr_t)taken->lock == posting->event.detail;
    bool taker_is_gone = is_holder && is_known && taken->sp < posting->caller.sp;

    struct backtrace stack =
        unwind(&registers, NULL, addresses + taker_is_gone, QUEUED_DEPTH_MAX - 1);
    if (taker_is_gone) {
        *--stack.addresses = arch_code_address(taken->return_address);
        stack.depth++;
    } else if (is_holder && !is_known) {
        restore_tail_caller(&stack);
    }
    struct stack_queue *target = queue;
    if (target)
        stack_queue_post(target, &posting->event, stack);
}

/* The program's stack may be a coroutine's, with no room for the unwinder. */
static void post_with_stack(struct stack_event event, struct caller caller)
{
    int saved_errno = errno;
    sigset_t all, mask;
    signal_fill(&all);
    event.tid = own.record->tid;
    self_enter();
    signal_mask(SIG_SETMASK, &all, &mask);
    void *stack = signal_work_stack(own.record);
    if (stack)
        own_stack_call(stack, post, &(struct posting){event, caller});
    signal_mask(SIG_SETMASK, &mask, NULL);
    self_leave();
    errno = saved_errno;
}

/* Returns the time that this event stands for, or 0 if it gets no stack. */
static uint64_t weigh(uint64_t time, uint64_t *credit)
{
    if (own.span != span) {
        own.span = span;
        own.events = 0;
    }
    own.events += own.events <= EXACT_EVENTS;
    if (own.events <= EXACT_EVENTS || time >= THRESHOLD)
        return time;
    *credit += time;
    if (*credit < THRESHOLD)
        return 0;
    *credit -= THRESHOLD;
    return THRESHOLD;
}

/* The wait stays on show until it is posted, so that a save can't miss it. */
void locks_end_wait(bool acquired, struct caller caller)
{
    if (self_busy() || own.forks != forks || !own.wait_began)
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    struct wait *wait = &waits[own.record->index];
    struct stack_event event = {.kind = TALLY_LOCK_WAIT,
                                .detail = wait->lock,
                                .start = own.wait_began,
                                .length = now - own.wait_began};
    own.wait_began = 0;
    leave_slot(now, acquired);
    event.time = queue ? weigh(event.length, &own.wait_credit) : 0;
    if (event.time)
        post_with_stack(event, caller);
    atomic_store_explicit(&wait->since, 0, memory_order_release);
}

uint64_t locks_take_waited(const void *lock)
{
    return restart(lock_slot_of(lock), clock_read(CLOCK_MONOTONIC), 0);
}

void locks_charge_holder(const void *lock, uint64_t waited, struct caller caller)
{
    uint64_t weight =
        waited && queue && !self_busy() && own_record() ? weigh(waited, &own.hold_credit) : 0;
    if (weight)
        post_with_stack((struct stack_event){.kind = TALLY_LOCK_HELD,
                                             .time = weight,
                                             .detail = (uintptr_t)lock,
                                             .length = waited},
                        caller);
}

void locks_thread_ending(void)
{
    if (own.record && own.forks == forks) {
        waits[own.record->index].since = 0;
        leave_slot(clock_read(CLOCK_MONOTONIC), false);
    }
}

struct lock_wait locks_wait_of(const struct thread_record *thread)
{
    const struct wait *wait = &waits[thread->index];
    uint64_t since = wait->since;
    struct lock_wait seen = {since, wait->lock, wait->holder_field};
    return wait->serial == thread->serial && wait->since == since ? seen : (struct lock_wait){0};
}

void locks_abandon_wait(const struct thread_record *thread, struct lock_wait wait)
{
    atomic_compare_exchange_strong(&waits[thread->index].since, &wait.start, 0);
}

void locks_forget_waited(void)
{
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    for (size_t i = 0; waits && i < COUNT_OF(lock_slots); i++)
        restart(&lock_slots[i], now, 0);
}

bool locks_start(struct stack_queue *target)
{
    if (!waits)
        waits = pages_map(THREAD_RECORDS_MAX * sizeof(*waits));
    queue = waits ? target : NULL;
    return waits;
}

void locks_stop(void)
{
    queue = NULL;
}

void locks_new_span(void)
{
    span++;
}

void locks_after_fork(void)
{
    locks_stop();
    forks++;
    for (size_t i = 0; waits && i < thread_registry_size(); i++)
        waits[i].since = 0;
    for (size_t i = 0; waits && i < COUNT_OF(lock_slots); i++)
        if (lock_slots[i].waiters)
            lock_slots[i].waiters = 0;
}
