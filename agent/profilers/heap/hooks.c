#include "profilers/heap/hooks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "profilers/heap/tracker.h"

static void *first_malloc(size_t size)
{
    return allocator_bind() ? real.hot.malloc(size) : NULL;
}

static void *first_calloc(size_t count, size_t size)
{
    return allocator_bind() ? real.hot.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size)
{
    return allocator_bind() ? real.hot.realloc(block, size) : NULL;
}

static void first_free(void *block)
{
    if (allocator_bind())
        real.hot.free(block);
}

static struct hot_calls route = {first_malloc, first_calloc, first_realloc, first_free};

/* The hooks that free change first, so that no block is tracked before its free would be seen. */
void hooks_route(const struct hot_calls *calls)
{
    __atomic_store_n(&route.free, calls->free, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.realloc, calls->realloc, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.calloc, calls->calloc, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.malloc, calls->malloc, __ATOMIC_SEQ_CST);
}

EXPORT void *malloc(size_t size)
{
    return route.malloc(size);
}

EXPORT void *calloc(size_t count, size_t size)
{
    return route.calloc(count, size);
}

EXPORT void *realloc(void *block, size_t size)
{
    return route.realloc(block, size);
}

EXPORT void free(void *block)
{
    route.free(block);
}

/* glibc's calls realloc, and mimalloc's doesn't. This way it counts once with either. */
EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return realloc(block, bytes); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    errno = ENOMEM;
    return NULL;
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    struct mark mark = tracker_mark();
    void *block = allocator_bind() ? real.memalign(alignment, size) : NULL;
    tracker_allocated(mark, block, size, CALLER());
    return block;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    struct mark mark = tracker_mark();
    void *block = allocator_bind() ? real.aligned_alloc(alignment, size) : NULL;
    tracker_allocated(mark, block, size, CALLER());
    return block;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    struct mark mark = tracker_mark();
    int error = allocator_bind() ? real.posix_memalign(block, alignment, size) : ENOMEM;
    tracker_allocated(mark, error ? NULL : *block, size, CALLER());
    return error;
}

EXPORT void *valloc(size_t size)
{
    struct mark mark = tracker_mark();
    void *block = allocator_bind() ? real.valloc(size) : NULL;
    tracker_allocated(mark, block, size, CALLER());
    return block;
}

EXPORT void *pvalloc(size_t size)
{
    struct mark mark = tracker_mark();
    void *block = allocator_bind() ? real.pvalloc(size) : NULL;
    tracker_allocated(mark, block, size, CALLER());
    return block;
}

static void *(*probed_malloc)(size_t size);
static _Thread_local volatile bool reached;

static void *probing_malloc(size_t size)
{
    reached = true;
    return probed_malloc(size);
}

bool hooks_are_reached_by(void *(*other_malloc)(size_t size))
{
    reached = false;
    probed_malloc = route.malloc;
    __atomic_store_n(&route.malloc, probing_malloc, __ATOMIC_SEQ_CST);
    void *volatile block = other_malloc(1);
    __atomic_store_n(&route.malloc, probed_malloc, __ATOMIC_SEQ_CST);
    void (*volatile other_free)(void *) = free;
    other_free(block);
    return reached;
}
