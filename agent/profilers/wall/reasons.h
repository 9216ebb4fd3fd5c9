/* Why a thread is asleep, by the system call that it is in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "waits.h"

struct system_call {
    long number; /* -1 for none, as in a page fault */
    uintptr_t arguments[6];
};

enum wait_reason reason_of_call(const struct system_call *call);

/* The same for a futex wait that is known only by its arguments. */
enum wait_reason reason_of_futex(int operation, uint32_t expected);

#define RWLOCK_READERS_WAIT (UINT32_C(1) << 30)
#define RWLOCK_WRITERS_WAIT (UINT32_C(1) << 31)

/* Whether a word looks like the state of Rust's RwLock, while it is held and others wait. */
bool is_contended_rwlock(uint32_t state, uint32_t waiting_bit);
