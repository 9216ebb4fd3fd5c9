/* The allocator that the hooks stand in front of. */
#pragma once

#include <stddef.h>

#include "util/compiler.h"
#include "util/failure.h"

/* The four functions that are worth a hook of their own in each mode. */
struct hot_calls {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void (*free)(void *block);
};

struct allocator {
    struct hot_calls hot;
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    bool is_glibc;
    bool program_defines_malloc; /* and doesn't pass its calls on */
    bool is_compiled_in;         /* the program has one of its own, instead of this or beside it */
    bool never_nests;            /* its calloc and realloc are known not to call malloc and free */
    bool bound;
};

extern HIDDEN struct allocator real;

/* Fills in `real`, once. Returns false only to a call from within its own lookups. */
bool allocator_bind(void);

/* Binds, and tells which allocator it is, which the first malloc may come too early for. It
 * uses the loader, so call it as the agent loads. */
void allocator_identify(void);

/* A function of `real`, by its symbol; or NULL. */
void *allocator_original(const char *symbol);

/* Whether the program's calls to malloc reach the agent at all. */
bool allocator_is_hooked(struct failure *why_not);
