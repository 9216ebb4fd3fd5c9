/* The allocators that the agent patches where they are compiled into a program. */
#pragma once

static const struct allocator_family {
    const char *landmark;   /* a symbol that it is known by */
    const char *prefix;     /* of its entry points */
    const char *message;    /* which even a stripped program has */
    const char *mappers[5]; /* how the names begin of its functions that call mmap or sbrk */
} allocator_families[] = {
    {"je_opt_narenas",
     "je_",
     "<jemalloc>: Error in ",
     {"os_pages_", "pages_commit", "je_pages_", "je_extent_alloc_dss"}},
    {"_rjem_je_opt_narenas",
     "_rjem_",
     NULL,
     {"os_pages_", "pages_commit", "_rjem_je_pages_", "_rjem_je_extent_alloc_dss"}},
    {"_mi_malloc_generic",
     "mi_",
     "mimalloc: warning: ",
     {"mi_unix_mmap", "unix_mmap", "mi_os_", "_mi_prim_"}},
    {"tc_malloc_size",
     "tc_",
     "tcmalloc: allocation failed",
     {"_ZN16MmapSysAllocator", "_ZN16SbrkSysAllocator"}},
};
