#include "profilers/heap/hooks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "profilers/heap/direct_calls.h"
#include "profilers/heap/tracker.h"

static void *first_malloc(size_t size)
{
    return allocator_bind() ? general_calls.malloc(size) : NULL;
}

static void *first_calloc(size_t count, size_t size)
{
    return allocator_bind() ? general_calls.calloc(count, size) : NULL;
}

static void *first_realloc(void *block, size_t size)
{
    return allocator_bind() ? general_calls.realloc(block, size) : NULL;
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
    if (memcmp(&route, calls, sizeof(route)) != 0)
        direct_calls_undo();
    __atomic_store_n(&route.free, calls->free, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.realloc, calls->realloc, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.calloc, calls->calloc, __ATOMIC_SEQ_CST);
    __atomic_store_n(&route.malloc, calls->malloc, __ATOMIC_SEQ_CST);
}

static void *routed_malloc(size_t size)
{
    return route.malloc(size);
}

static void *routed_calloc(size_t count, size_t size)
{
    return route.calloc(count, size);
}

static void *routed_realloc(void *block, size_t size)
{
    return route.realloc(block, size);
}

static void routed_free(void *block)
{
    route.free(block);
}

/* Within the agent, these names may stand for another object's functions. */
EXPORT void *malloc(size_t size) __attribute__((alias("routed_malloc")));
EXPORT void *calloc(size_t count, size_t size) __attribute__((alias("routed_calloc")));
EXPORT void *realloc(void *block, size_t size) __attribute__((alias("routed_realloc")));
EXPORT void free(void *block) __attribute__((alias("routed_free")));

void hooks_bind_directly(void)
{
    static const struct hot_calls exported = {routed_malloc, routed_calloc, routed_realloc,
                                              routed_free};
    direct_calls_bind(&exported, &route);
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
    return allocator_bind() ? TRACKED(real.memalign(alignment, size), size) : NULL;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return allocator_bind() ? TRACKED(real.aligned_alloc(alignment, size), size) : NULL;
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = ENOMEM;
    if (allocator_bind())
        TRACKED((error = real.posix_memalign(block, alignment, size)) ? NULL : *block, size);
    return error;
}

EXPORT void *valloc(size_t size)
{
    return allocator_bind() ? TRACKED(real.valloc(size), size) : NULL;
}

EXPORT void *pvalloc(size_t size)
{
    return allocator_bind() ? TRACKED(real.pvalloc(size), size) : NULL;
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
