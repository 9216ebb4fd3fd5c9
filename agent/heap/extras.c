#include "heap/extras.h"

#include <string.h>

#include "heap/tracker.h"

/* Each function's shape, and its symbol. */
#define EXTRAS(X)                                    \
    X(ALLOCATES, _Znwm)                              \
    X(ALLOCATES, _Znam)                              \
    X(ALLOCATES, _ZnwmRKSt9nothrow_t)                \
    X(ALLOCATES, _ZnamRKSt9nothrow_t)                \
    X(ALLOCATES, _ZnwmSt11align_val_t)               \
    X(ALLOCATES, _ZnamSt11align_val_t)               \
    X(ALLOCATES, _ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(ALLOCATES, _ZnamSt11align_val_tRKSt9nothrow_t) \
    X(ALLOCATES, mallocx)                            \
    X(COPIES, strdup)                                \
    X(COPIES, strndup)                               \
    X(RESIZES, rallocx)                              \
    X(RESIZES_IN_PLACE, xallocx)                     \
    X(FREES, _ZdlPv)                                 \
    X(FREES, _ZdaPv)                                 \
    X(FREES, _ZdlPvm)                                \
    X(FREES, _ZdaPvm)                                \
    X(FREES, _ZdlPvRKSt9nothrow_t)                   \
    X(FREES, _ZdaPvRKSt9nothrow_t)                   \
    X(FREES, _ZdlPvSt11align_val_t)                  \
    X(FREES, _ZdaPvSt11align_val_t)                  \
    X(FREES, _ZdlPvmSt11align_val_t)                 \
    X(FREES, _ZdaPvmSt11align_val_t)                 \
    X(FREES, _ZdlPvSt11align_val_tRKSt9nothrow_t)    \
    X(FREES, _ZdaPvSt11align_val_tRKSt9nothrow_t)    \
    X(FREES, dallocx)                                \
    X(FREES, sdallocx)                               \
    X(FREES, free_sized)                             \
    X(FREES, free_aligned_sized)                     \
    X(FREES, cfree)                                  \
    X(FREES, mi_free)                                \
    X(FREES, tc_free)

/* All take up to four integers or pointers, in registers, so one type serves them all. No hook
 * holds anything across the real call, which may throw. */
typedef void *extra_function(void *first, size_t second, size_t third, size_t fourth);

#define ALLOCATES(call)                                      \
    struct mark mark = tracker_mark();                       \
    void *block = call;                                      \
    tracker_allocated(mark, block, (size_t)first, CALLER()); \
    return block;

#define COPIES(call)                                                      \
    struct mark mark = tracker_mark();                                    \
    char *copy = call;                                                    \
    tracker_allocated(mark, copy, copy ? strlen(copy) + 1 : 0, CALLER()); \
    return copy;

#define RESIZES(call)                                       \
    struct resize resize = tracker_before_resize(first);    \
    void *block = call;                                     \
    tracker_after_resize(&resize, block, second, CALLER()); \
    return block;

#define RESIZES_IN_PLACE(call)                                                               \
    struct resize resize = tracker_before_resize(first);                                     \
    void *usable = call;                                                                     \
    tracker_after_resize(&resize, (size_t)usable < second ? NULL : first, second, CALLER()); \
    return usable;

#define FREES(call)         \
    tracker_freeing(first); \
    return call;

#define DEFINE_HOOK(SHAPE, symbol)                                                      \
    static extra_function *real_##symbol;                                               \
    static void *hook_##symbol(void *first, size_t second, size_t third, size_t fourth) \
    {                                                                                   \
        SHAPE(real_##symbol(first, second, third, fourth))                              \
    }
EXTRAS(DEFINE_HOOK)

#define LIST_HOOK(SHAPE, symbol) {#symbol, hook_##symbol, &real_##symbol},
static const struct {
    const char *symbol;
    extra_function *hook, **original;
} extras[] = {EXTRAS(LIST_HOOK)};

void *extras_hook(const char *symbol, void *original)
{
    for (size_t i = 0; i < COUNT_OF(extras); i++) {
        if (strcmp(symbol, extras[i].symbol) == 0) {
            *extras[i].original = (extra_function *)original;
            return extras[i].hook;
        }
    }
    return NULL;
}
