#include "profilers/heap/mappings.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/exports.h"
#include "os/glibc.h"
#include "profilers/heap/compiled_in.h"
#include "profilers/heap/intervals.h"
#include "profilers/heap/thread_stacks.h"
#include "profilers/heap/tracker.h"
#include "unwind/tables.h"

static struct intervals mapped;
static _Atomic bool saw_brk;

static void *(*real_mmap)(void *, size_t, int, int, int, off_t);
static void *(*real_mremap)(void *, size_t, size_t, int, ...);
static int (*real_munmap)(void *, size_t);
static void *(*real_sbrk)(intptr_t);
static int (*real_brk)(void *);

struct locked_change {
    void (*change)(void *argument);
    void *argument;
};

static void run_locked(void *pointer)
{
    const struct locked_change *locked = pointer;
    if (!tables_lock())
        return;
    locked->change(locked->argument);
    tables_unlock();
}

void mappings_change(void (*change)(void *argument), void *argument, bool may_charge)
{
    if (self_busy() || !tracker_is_following())
        return;
    int saved_errno = errno;
    if (!may_charge || thread_current())
        slow_path_call(run_locked, &(struct locked_change){change, argument});
    errno = saved_errno;
}

uint32_t mappings_charge(struct caller caller, size_t size)
{
    if (tracker_mode() == HEAP_OFF)
        return SITE_NONE;
    uint32_t site =
        thread_find_reclaimable_site(heap_thread, caller, size_class_of(size), SITE_MAPPING);
    if (site != SITE_NONE) {
        site_at(site)->allocated.blocks++;
        site_at(site)->allocated.bytes += size;
    }
    return site;
}

void mappings_release(uint32_t site, size_t size)
{
    site_at(site)->freed.bytes += size;
}

struct change {
    uintptr_t start, end;
    struct caller caller; /* without a frame for a range that is gone */
};

static void release(struct interval removed)
{
    mappings_release(removed.site, removed.end - removed.start);
}

static bool is_allocators_call(struct caller caller)
{
    struct found_object from, allocator;
    return real_call_is_in_progress(&caller) || compiled_in_maps_at(caller.frame[1]) ||
           (!real.is_glibc && !real.is_compiled_in &&
            glibc_find_object(real.hot.malloc, &allocator) &&
            glibc_find_object((const void *)arch_code_address(caller.frame[1]), &from) &&
            from.map == allocator.map);
}

static void apply(void *pointer)
{
    const struct change *change = pointer;
    intervals_remove(&mapped, change->start, change->end, release);
    struct interval added = {change->start, change->end, SITE_NONE};
    if (change->caller.frame && added.start < added.end)
        added.site = mappings_charge(change->caller, added.end - added.start);
    if (added.site != SITE_NONE && !intervals_add(&mapped, added)) {
        heap_losses[LOST_BLOCK]++;
        release(added);
    }
}

static void note_unmapped(uintptr_t start, uintptr_t end)
{
    if (mapped.count > 0)
        mappings_change(apply, &(struct change){start, end, {0}}, false);
}

static void note_mapped(uintptr_t start, uintptr_t end, struct caller caller)
{
    if (is_allocators_call(caller))
        note_unmapped(start, end);
    else
        mappings_change(apply, &(struct change){start, end, caller}, true);
}

static uintptr_t end_of_pages(const void *start, size_t size)
{
    return ((uintptr_t)start + size + getpagesize() - 1) & -(uintptr_t)getpagesize();
}

static void *hook_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *start = real_mmap(address, size, protection, flags, fd, offset);
    if (start != MAP_FAILED)
        note_mapped((uintptr_t)start, end_of_pages(start, size), CALLER());
    return keep_frame(start);
}

/* Beforehand, since another thread may be given the range at once. */
static int hook_munmap(void *start, size_t size)
{
    if ((uintptr_t)start % getpagesize() == 0 &&
        end_of_pages(start, size) >> ARCH_ADDRESS_BITS == 0)
        note_unmapped((uintptr_t)start, end_of_pages(start, size));
    return real_munmap(start, size);
}

struct remap {
    void *old, *wanted, *start;
    size_t old_size, size;
    int flags, error;
    bool is_done;
    struct caller caller;
};

/* Under the lock, for the same reason. */
static void remap(void *pointer)
{
    struct remap *call = pointer;
    call->start = real_mremap(call->old, call->old_size, call->size, call->flags, call->wanted);
    call->error = errno;
    call->is_done = true;
    if (call->start == MAP_FAILED)
        return;
    if (!(call->flags & MREMAP_DONTUNMAP))
        apply(&(struct change){(uintptr_t)call->old, end_of_pages(call->old, call->old_size), {0}});
    apply(&(struct change){(uintptr_t)call->start, end_of_pages(call->start, call->size),
                           call->caller});
}

static void *hook_mremap(void *old, size_t old_size, size_t size, int flags, void *wanted)
{
    struct remap call = {old, wanted, NULL, old_size, size, flags, .caller = CALLER()};
    if (!is_allocators_call(call.caller))
        mappings_change(remap, &call, true);
    if (!call.is_done)
        return real_mremap(old, old_size, size, flags, wanted);
    if (call.start == MAP_FAILED)
        errno = call.error;
    return call.start;
}

static void note_break(uintptr_t before, uintptr_t after, struct caller caller)
{
    saw_brk |= after > before;
    if (after > before)
        note_mapped(before, after, caller);
    else if (after < before)
        note_unmapped(after, before);
}

static void *hook_sbrk(intptr_t change)
{
    void *before = real_sbrk(change);
    if (before != (void *)-1)
        note_break((uintptr_t)before, (uintptr_t)before + change, CALLER());
    return keep_frame(before);
}

static int hook_brk(void *after)
{
    void *before = sbrk(0);
    int result = real_brk(after);
    if (result == 0)
        note_break((uintptr_t)before, (uintptr_t)after, CALLER());
    return result;
}

static const struct mapping_hook hooks[] = {
    {"mmap", hook_mmap, &real_mmap},
    {"mmap64", hook_mmap, &real_mmap},
    {"munmap", hook_munmap, &real_munmap},
    {"mremap", hook_mremap, &real_mremap},
    {"sbrk", hook_sbrk, &real_sbrk},
    {"brk", hook_brk, &real_brk},
    {0},
};

void mappings_list_hooks(const struct dl_phdr_info *object, hook_adder *add)
{
    const struct mapping_hook *tables[] = {hooks, thread_stacks_hooks};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct mapping_hook *each = tables[i]; each->symbol; each++) {
            void **kept = each->pointer_to_original;
            struct exported function;
            if (exports_find(object, each->symbol, &function) &&
                (!*kept || *kept == function.address)) {
                *kept = function.address;
                add(each->symbol, each->hook, function.address);
            }
        }
    }
}

bool mappings_saw_brk(void)
{
    return saw_brk;
}

void mappings_forget(void)
{
    mapped = (struct intervals){0};
    thread_stacks_forget();
}
