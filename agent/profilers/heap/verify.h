/* The checking mode: each stack that exact mode charges is compared with libunwind's. */
#pragma once

#include <stdbool.h>

#include "unwind/caller.h"

#define ENV_HEAP_CHECK "PROFCTL_HEAP_CHECK"

extern HIDDEN _Atomic uint64_t stacks_verified, stacks_mismatched;

bool verify_is_wanted(void);

/* Loads libunwind, so it needs a thread of the program's. Returns the cause of a failure, or NULL.
 */
const char *verify_load(void);

void verify_stack(uint32_t site);
