/* The allocators that the agent patches where they are compiled into a program. */
#pragma once

/* Each is known by a symbol of its own, and its entry points have a prefix. */
static const struct allocator_family {
    const char *landmark, *prefix;
    const char *mappers[5]; /* how the names begin of its functions that call mmap or sbrk */
} allocator_families[] = {
    {"je_opt_narenas", "je_", {"os_pages_", "pages_commit", "je_pages_", "je_extent_alloc_dss"}},
    {"_rjem_je_opt_narenas",
     "_rjem_",
     {"os_pages_", "pages_commit", "_rjem_je_pages_", "_rjem_je_extent_alloc_dss"}},
    {"_mi_malloc_generic", "mi_", {"mi_unix_mmap", "unix_mmap", "mi_os_", "_mi_prim_"}},
    {"tc_malloc_size", "tc_", {"_ZN16MmapSysAllocator", "_ZN16SbrkSysAllocator"}},
};
