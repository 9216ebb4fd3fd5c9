#include "profilers/heap/allocator_hooks.h"

#include <string.h>

#include "profilers/heap/exact.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/tracker.h"

/* Each function's shape, and its symbol. */
#define ENTRY_POINTS(X)                              \
    X(allocates, _Znwm)                              \
    X(allocates, _Znam)                              \
    X(allocates, _ZnwmRKSt9nothrow_t)                \
    X(allocates, _ZnamRKSt9nothrow_t)                \
    X(allocates, _ZnwmSt11align_val_t)               \
    X(allocates, _ZnamSt11align_val_t)               \
    X(allocates, _ZnwmSt11align_val_tRKSt9nothrow_t) \
    X(allocates, _ZnamSt11align_val_tRKSt9nothrow_t) \
    X(allocates, mallocx)                            \
    X(copies, strdup)                                \
    X(copies, strndup)                               \
    X(resizes, rallocx)                              \
    X(resizes_in_place, xallocx)                     \
    X(frees, _ZdlPv)                                 \
    X(frees, _ZdaPv)                                 \
    X(frees, _ZdlPvm)                                \
    X(frees, _ZdaPvm)                                \
    X(frees, _ZdlPvRKSt9nothrow_t)                   \
    X(frees, _ZdaPvRKSt9nothrow_t)                   \
    X(frees, _ZdlPvSt11align_val_t)                  \
    X(frees, _ZdaPvSt11align_val_t)                  \
    X(frees, _ZdlPvmSt11align_val_t)                 \
    X(frees, _ZdaPvmSt11align_val_t)                 \
    X(frees, _ZdlPvSt11align_val_tRKSt9nothrow_t)    \
    X(frees, _ZdaPvSt11align_val_tRKSt9nothrow_t)    \
    X(frees, dallocx)                                \
    X(frees, sdallocx)                               \
    X(frees, free_sized)                             \
    X(frees, free_aligned_sized)                     \
    X(frees, cfree)                                  \
    X(frees, mi_free)                                \
    X(frees, tc_free)

/* All take up to four integers or pointers, in registers, so one type serves them all. No hook
 * holds anything across the real call, which may throw. */
#define PARAMETERS void *first, size_t second, size_t third, size_t fourth
#define ARGUMENTS first, second, third, fourth

struct entry_point {
    void *(*real)(PARAMETERS);
    _Atomic bool is_flat; /* it has been seen to allocate without passing through another hook */
};

static NO_INLINE void *allocates_generally(PARAMETERS, struct entry_point *entry)
{
    struct mark mark = tracker_mark();
    enum heap_mode before = tracker_direct_mode;
    void *block = entry->real(ARGUMENTS);
    if (tracker_allocated(mark, block, (size_t)first, CALLER()) && !entry->is_flat &&
        before != HEAP_OFF && before == tracker_direct_mode)
        entry->is_flat = true;
    return block;
}

static NO_INLINE void *allocates_exactly(PARAMETERS, struct entry_point *entry)
{
    void *block = entry->real(ARGUMENTS);
    return exact_count(block, (size_t)first);
}

ALWAYS_INLINE void *allocates(PARAMETERS, struct entry_point *entry)
{
    enum heap_mode mode = LIKELY(entry->is_flat) ? tracker_direct_mode : HEAP_OFF;
    if (LIKELY(mode == HEAP_SAMPLED && sampled_passes((size_t)first)))
        return entry->real(ARGUMENTS);
    return mode == HEAP_EXACT ? allocates_exactly(ARGUMENTS, entry)
                              : allocates_generally(ARGUMENTS, entry);
}

static void *copies(PARAMETERS, struct entry_point *entry)
{
    struct mark mark = tracker_mark();
    char *copy = entry->real(ARGUMENTS);
    tracker_allocated(mark, copy, copy ? strlen(copy) + 1 : 0, CALLER());
    return copy;
}

static void *resizes(PARAMETERS, struct entry_point *entry)
{
    struct resize resize = tracker_before_resize(first);
    void *block = entry->real(ARGUMENTS);
    tracker_after_resize(&resize, block, second, CALLER());
    return block;
}

static void *resizes_in_place(PARAMETERS, struct entry_point *entry)
{
    struct resize resize = tracker_before_resize(first);
    void *usable = entry->real(ARGUMENTS);
    tracker_after_resize(&resize, (size_t)usable < second ? NULL : first, second, CALLER());
    return usable;
}

static NO_INLINE void *frees_counted(PARAMETERS, struct entry_point *entry)
{
    if (tracker_direct_free_mode == HEAP_EXACT)
        exact_freeing(first);
    else
        tracker_freeing(first);
    return entry->real(ARGUMENTS);
}

ALWAYS_INLINE void *frees(PARAMETERS, struct entry_point *entry)
{
    if (LIKELY(tracker_direct_free_mode == HEAP_SAMPLED && !sampled_may_hold(first)))
        return entry->real(ARGUMENTS);
    return frees_counted(ARGUMENTS, entry);
}

#define DEFINE_HOOK(shape, symbol)                \
    static struct entry_point entry_##symbol;     \
    static void *hook_##symbol(PARAMETERS)        \
    {                                             \
        return shape(ARGUMENTS, &entry_##symbol); \
    }
ENTRY_POINTS(DEFINE_HOOK)

#define LIST_HOOK(shape, symbol) {#symbol, hook_##symbol, &entry_##symbol},
static const struct {
    const char *symbol;
    void *(*hook)(PARAMETERS);
    struct entry_point *entry;
} entry_points[] = {ENTRY_POINTS(LIST_HOOK)};

void *allocator_hook_for(const char *symbol, void *original)
{
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        if (strcmp(symbol, entry_points[i].symbol) == 0) {
            entry_points[i].entry->real = original;
            return entry_points[i].hook;
        }
    }
    return NULL;
}
