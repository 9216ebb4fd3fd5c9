/* Keeping readers of loaded objects and dlclose() out of each other's way.
 *
 * Another thread may load a library at the addresses of a closed one before dlclose() has returned.
 * So while any is in progress, nothing that was remembered about an address is trusted. And the
 * tables of a library may be unmapped under a reader whose own stack doesn't keep it loaded.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/compiler.h"

extern HIDDEN _Atomic uint64_t code_generation;

/* Changes whenever something that was derived from unwind tables may no longer hold. It counts in
 * the bits above those of an address. */
ALWAYS_INLINE uint64_t unloading_generation(void)
{
    return atomic_load_explicit(&code_generation, memory_order_relaxed);
}

void unloading_next_generation(void);

/* For what doesn't look at the generation: it is called after each change, on any thread. */
void unloading_on_next_generation(void (*forget)(void));

/* Around dlclose(). The first waits, with a limit, for those that hold unloading off. The second
 * runs `catch_up` when objects may be read again, but before what is remembered is trusted. */
void unloading_begin(void);
void unloading_end(void (*catch_up)(void));

bool unloading_in_progress(void);

/* Keeps every library loaded until unloading_allow(). False if one is being closed already. */
bool unloading_hold_off(void);
void unloading_allow(void);

void unloading_after_fork(void);
