#include "os/objects.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "os/glibc.h"
#include "os/object.h"
#include "os/unloading.h"
#include "util/clock.h"
#include "util/lock.h"

#define WALK_TIMEOUT (20 * MILLISECOND)

static _Thread_local bool uses_loader;

bool objects_find(const void *address, struct dl_phdr_info *object)
{
    struct found_object found;
    if (!glibc_find_object(address, &found))
        return false;
    *object = (struct dl_phdr_info){.dlpi_addr = found.map->l_addr, .dlpi_name = found.map->l_name};
    const ElfW(Ehdr) *elf = (const ElfW(Ehdr) *)found.start;
    if (!found.map->l_prev && !object->dlpi_name[0]) {
        /* The program's segments need not be contiguous, so its header may lie elsewhere. */
        object->dlpi_phdr = (const ElfW(Phdr) *)getauxval(AT_PHDR);
        object->dlpi_phnum = getauxval(AT_PHNUM);
    } else if (memcmp(elf->e_ident, ELFMAG, SELFMAG) == 0 &&
               elf->e_phoff + elf->e_phnum * sizeof(ElfW(Phdr)) <= found.end - found.start) {
        object->dlpi_phdr = (const ElfW(Phdr) *)((const char *)elf + elf->e_phoff);
        object->dlpi_phnum = elf->e_phnum;
    }
    return true;
}

bool objects_is_agent(const struct dl_phdr_info *object)
{
    return object_segment(object, _DYNAMIC);
}

bool objects_find_libc(struct dl_phdr_info *object)
{
    return objects_find(gnu_get_libc_version(), object);
}

bool objects_program_is_go(void)
{
    enum { NT_GO_BUILD_ID = 4 };
    struct dl_phdr_info program;
    return objects_find((const void *)getauxval(AT_PHDR), &program) &&
           object_note(&program, "Go\0", NT_GO_BUILD_ID, &(size_t){0});
}

/* An object is listed once it is mapped, but can be found only once it is relocated. Until then its
 * loading may fail, which unmaps it without a call of dlclose. */
static bool visit_map(const struct link_map *map, object_visitor *visit, void *context)
{
    struct dl_phdr_info object;
    if (glibc_may_unload(map))
        return true;
    if (!objects_find(map->l_ld, &object))
        return false;
    if (visit)
        visit(&object, context);
    return true;
}

struct walk {
    object_visitor *visit;
    void *context;
    bool backward, whole;
};

static void walk_list(struct walk *walk)
{
    const struct link_map *last = NULL, *map = _r_debug.r_map;
    for (; map && visit_map(map, walk->backward ? NULL : walk->visit, walk->context);
         map = __atomic_load_n(&map->l_next, __ATOMIC_ACQUIRE))
        last = map;
    walk->whole = !map;
    for (; walk->backward && walk->whole && last; last = last->l_prev)
        visit_map(last, walk->visit, walk->context);
}

static int walk_under_loaders_lock(struct dl_phdr_info *first, size_t size, void *walk)
{
    (void)first, (void)size;
    walk_list(walk);
    return 1;
}

/* The child of a fork would inherit the loader's lock, and hang in its first dlopen. So a fork
 * waits for a walk that holds it; but with a limit, since the walk may be waiting for that thread.
 */
static struct lock fork_lock;
static _Thread_local bool holds_fork_lock;
static _Atomic bool has_used_loader;

static void take_fork_lock(void)
{
    int saved_errno = errno;
    holds_fork_lock = lock_take_within(&fork_lock, SECOND);
    errno = saved_errno;
}

static void release_fork_lock(void)
{
    if (holds_fork_lock)
        lock_release(&fork_lock);
    holds_fork_lock = false;
}

void objects_before_fork(void)
{
    if (has_used_loader)
        take_fork_lock();
}

void objects_after_fork(bool in_child)
{
    release_fork_lock();
    if (in_child)
        fork_lock.state = LOCK_FREE;
}

static bool walk_when_possible(struct walk walk)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + WALK_TIMEOUT;
    do {
        if (uses_loader) {
            take_fork_lock();
            dl_iterate_phdr(walk_under_loaders_lock, &walk);
            release_fork_lock();
        } else if (unloading_hold_off()) {
            walk_list(&walk);
            unloading_allow();
        }
    } while (!walk.whole && sleep_briefly(deadline));
    return walk.whole;
}

bool objects_each(object_visitor *visit, void *context)
{
    return walk_when_possible((struct walk){visit, context, false, false});
}

bool objects_each_backward(object_visitor *visit, void *context)
{
    return walk_when_possible((struct walk){visit, context, true, false});
}

void objects_use_loader(bool uses)
{
    Dl_info unused;
    has_used_loader |= uses;
    uses_loader = uses;
    if (!uses)
        dladdr(_DYNAMIC, &unused); /* waits for a dlclose that is under way */
}
