/* The checking mode: each stack that exact mode charges is compared with libunwind's. */
#pragma once

#include "unwind/caller.h"

extern HIDDEN _Atomic uint64_t stacks_verified, stacks_mismatched;

/* Loads libunwind, so it needs a thread of the program's. Returns the cause of a failure, or NULL.
 */
const char *verify_load(void);

void verify_stack(uint32_t site, struct caller caller);
