/* The allocators that the agent patches where they are compiled into a program. */
#pragma once

/* Each is known by a symbol of its own, and its entry points have a prefix. */
static const struct allocator_family {
    const char *landmark, *prefix;
} allocator_families[] = {
    {"je_opt_narenas", "je_"},
    {"_rjem_je_opt_narenas", "_rjem_"},
    {"_mi_malloc_generic", "mi_"},
    {"tc_malloc_size", "tc_"},
};
