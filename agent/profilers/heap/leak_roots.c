#include "profilers/heap/leak_roots.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "os/glibc.h"
#include "os/thread_registry.h"
#include "profilers/heap/allocator.h"
#include "profilers/heap/early_blocks.h"
#include "profilers/heap/glibc_heap.h"
#include "profilers/heap/leak_pages.h"
#include "util/compiler.h"
#include "util/pages.h"

enum { RED_ZONE = 128, PROTECTED_MAX = 1 << 30, COROUTINE_DEPTH_MAX = 1 << 20 };

struct range {
    uintptr_t start, end;
};

struct mapping {
    uintptr_t start, end;
    bool is_shared, is_guarded, is_protected;
    const char *name;
};

struct scan {
    const struct roots *roots;
    struct marks *marks;
    struct range *agent; /* its mappings, by address */
    size_t agent_count, agent_capacity;
    bool knows_used_pages;
    const char *problem;
};

static void list_agent_mapping(uintptr_t start, size_t size, void *pointer)
{
    struct scan *scan = pointer;
    size_t place = scan->agent_count++;
    for (; place > 0 && scan->agent[place - 1].start > start; place--)
        scan->agent[place] = scan->agent[place - 1];
    scan->agent[place] = (struct range){start, start + size};
}

/* jemalloc 5 keeps its records, which point to each slab and large block, in pieces of their own.
 * A piece's header says where its unused rest lies. Returns its size, or 0 if none begins here. */
static uintptr_t size_of_jemalloc_records(uintptr_t address)
{
    enum { ALIGNMENT = 2 << 20 };
    const struct {
        uintptr_t size, next, bits, rest, rest_size;
    } *header = (const void *)address;
    bool is_piece = address % ALIGNMENT == 0 && header->size % ALIGNMENT == 0 &&
                    header->next % ALIGNMENT == 0 && header->rest_size < header->size &&
                    header->rest + header->rest_size == address + header->size;
    return is_piece ? header->size : 0;
}

struct page_scan {
    struct marks *marks;
    struct holder holder;
    bool from_glibc;
    uintptr_t end_of_records;
};

static void add_page(uintptr_t start, uintptr_t end, void *pointer)
{
    struct page_scan *scan = pointer;
    if (!real.is_glibc && start >= scan->end_of_records)
        scan->end_of_records = start + size_of_jemalloc_records(start);
    if (start >= scan->end_of_records)
        marks_add_roots(scan->marks, start, end, scan->holder, scan->from_glibc);
}

static void add_used_pages(struct scan *scan, struct range range, bool is_shared,
                           struct holder holder, bool from_glibc)
{
    used_pages_each(range.start, range.end, is_shared, add_page,
                    &(struct page_scan){scan->marks, holder, from_glibc, 0});
}

/* The kernel joins neighbouring mappings, so the agent's may lie anywhere in one. */
static void add_unless_agents(struct scan *scan, struct range range, bool is_shared,
                              struct holder holder)
{
    for (const struct range *own = scan->agent; own < scan->agent + scan->agent_count; own++) {
        if (own->end <= range.start || own->start >= range.end)
            continue;
        add_used_pages(scan, (struct range){range.start, own->start}, is_shared, holder, false);
        range.start = own->end;
    }
    if (range.start < range.end)
        add_used_pages(scan, range, is_shared, holder, false);
}

static const struct paused_thread *thread_at(const struct roots *roots, size_t i)
{
    return i < roots->pause->count ? &roots->pause->threads[i] : &roots->caller;
}

static bool is_within(const struct mapping *mapping, uintptr_t address)
{
    return address >= mapping->start && address < mapping->end;
}

static void never_runs(void)
{
}

/* The address that makecontext() has a coroutine return to: the only one of glibc's that it stores.
 */
static uintptr_t find_coroutine_exit(void)
{
    static union {
        struct {
            ucontext_t context;
            uintptr_t stack[32];
        };
        uintptr_t words[sizeof(ucontext_t) / sizeof(uintptr_t) + 32];
    } trial LARGE;
    struct found_object libc;
    trial.context.uc_stack = (stack_t){.ss_sp = trial.stack, .ss_size = sizeof(trial.stack)};
    makecontext(&trial.context, never_runs, 0);
    for (size_t i = 0; glibc_find_object(makecontext, &libc) && i < COUNT_OF(trial.words); i++)
        if (trial.words[i] >= libc.start && trial.words[i] < libc.end)
            return trial.words[i];
    return UINTPTR_MAX;
}

/* A coroutine's stack may be a local variable, with the frames of its caller below it. */
static bool may_be_in_coroutine(uintptr_t sp, uintptr_t end)
{
    static uintptr_t coroutine_exit;
    coroutine_exit = coroutine_exit ?: find_coroutine_exit();
    for (uintptr_t at = sp & -sizeof(at); at < end && at < sp + COROUTINE_DEPTH_MAX;
         at += sizeof(at))
        if (*(const uintptr_t *)at == coroutine_exit)
            return true;
    return false;
}

/* What lies below the stack pointer is dead only if the mapping is that one thread's stack. */
static const struct paused_thread *stack_owner(const struct roots *roots,
                                               const struct mapping *mapping)
{
    const struct paused_thread *owner = NULL;
    bool is_main = strncmp(mapping->name, "[stack]", 7) == 0;
    for (size_t i = 0; i <= roots->pause->count; i++) {
        const struct paused_thread *thread = thread_at(roots, i);
        if (!is_within(mapping, thread->sp))
            continue;
        if (owner ||
            !(is_main || (mapping->is_guarded && is_within(mapping, thread->thread_pointer) &&
                          thread->thread_pointer > thread->sp)))
            return NULL;
        owner = thread;
    }
    return owner;
}

/* glibc keeps the stack of a thread that has ended, and at its top a descriptor that begins with
 * its own address. Only that is still in use. Returns where it is, or else the mapping's start. */
static uintptr_t skip_dead_stack(const struct roots *roots, const struct mapping *mapping)
{
    enum { DESCRIPTOR_MAX = 4096, ALIGNMENT = 64 };
    for (size_t i = 0; i <= roots->pause->count; i++)
        if (is_within(mapping, thread_at(roots, i)->sp) ||
            is_within(mapping, thread_at(roots, i)->thread_pointer))
            return mapping->start;
    for (uintptr_t at = mapping->end - DESCRIPTOR_MAX; mapping->is_guarded && at < mapping->end;
         at += ALIGNMENT)
        if (((const uintptr_t *)at)[0] == at && ((const uintptr_t *)at)[2] == at)
            return at;
    return mapping->start;
}

/* A thread's static variables lie just below its pointer, or on some architectures above. The
 * program's are nearest, and the C library's are among the farthest. Their mapping may be of any
 * size, since the kernel joins it to its neighbours. */
static void add_thread_locals(struct scan *scan, const struct mapping *mapping)
{
    enum { MARGIN = 4096 }; /* for the descriptor, and the table of the dynamic variables */
    intptr_t offset = (char *)&errno - (char *)__builtin_thread_pointer();
    for (size_t i = 0; i <= scan->roots->pause->count; i++) {
        const struct paused_thread *thread = thread_at(scan->roots, i);
        if (!is_within(mapping, thread->thread_pointer))
            continue;
        uintptr_t start = thread->thread_pointer + (offset < 0 ? offset : 0) - MARGIN;
        uintptr_t end = thread->thread_pointer + (offset > 0 ? offset : 0) + MARGIN;
        add_unless_agents(scan,
                          (struct range){start > mapping->start ? start : mapping->start,
                                         end < mapping->end ? end : mapping->end},
                          mapping->is_shared, (struct holder){HELD_BY_THREAD, thread->tid});
    }
}

/* A small mapping with a thread's variables holds nothing else. */
static struct holder holder_of_mapping(const struct roots *roots, const struct mapping *mapping)
{
    for (size_t i = 0; i <= roots->pause->count; i++)
        if (is_within(mapping, thread_at(roots, i)->thread_pointer) &&
            mapping->end - mapping->start < (64 << 10))
            return (struct holder){HELD_BY_THREAD, thread_at(roots, i)->tid};
    return (struct holder){HELD_BY_MAPPING, 0};
}

static void add_arena(struct scan *scan, struct range range)
{
    if (!scan->roots->knows_every_block)
        add_used_pages(scan, range, false, (struct holder){HELD_BY_UNTRACKED, 0}, false);
}

static void add_other_mapping(struct scan *scan, const struct mapping *mapping)
{
    bool is_anonymous = !mapping->is_shared && mapping->name[0] == '\n';
    struct range rest = {is_anonymous ? skip_dead_stack(scan->roots, mapping) : mapping->start,
                         mapping->end};
    struct holder holder = holder_of_mapping(scan->roots, mapping);
    if (strncmp(mapping->name, "[heap]", 6) == 0) {
        add_arena(scan, rest);
        return;
    }
    add_thread_locals(scan, mapping);
    for (uintptr_t heap = (rest.start + GLIBC_HEAP_SIZE - 1) & -GLIBC_HEAP_SIZE;
         real.is_glibc && is_anonymous && heap < rest.end; heap += GLIBC_HEAP_SIZE) {
        const struct glibc_heap_header *header = (const void *)heap;
        if (!glibc_is_heap(header, rest.end - heap))
            continue;
        add_unless_agents(scan, (struct range){rest.start, heap}, false, holder);
        rest.start =
            heap + header->writable_size < rest.end ? heap + header->writable_size : rest.end;
        add_arena(scan, (struct range){heap, rest.start});
    }
    add_unless_agents(scan, rest, mapping->is_shared, holder);
}

/* Returns the end of the part of a mapping that belongs to a loaded object, or else its start. */
static uintptr_t end_of_globals(const struct mapping *mapping, struct found_object *object)
{
    if (!glibc_find_object((const void *)mapping->start, object))
        return mapping->start;
    uintptr_t end = (object->end + getpagesize() - 1) & -(uintptr_t)getpagesize();
    return end < mapping->end ? end : mapping->end;
}

static void add_globals(struct scan *scan, const struct mapping *mapping)
{
    struct found_object object, agent, libc;
    struct range range = {mapping->start, end_of_globals(mapping, &object)};
    if (range.start == range.end || (glibc_find_object(&real, &agent) && agent.map == object.map))
        return;
    bool is_glibc =
        real.is_glibc && glibc_find_object(real.hot.malloc, &libc) && libc.map == object.map;
    add_used_pages(scan, range, false, (struct holder){HELD_BY_GLOBAL, 0}, is_glibc);
}

static void add_stack(struct scan *scan, const struct mapping *mapping)
{
    const struct paused_thread *owner = stack_owner(scan->roots, mapping);
    if (!owner)
        return;
    uintptr_t lowest = owner->sp - (owner == &scan->roots->caller ? 0 : RED_ZONE);
    if (may_be_in_coroutine(owner->sp, mapping->end))
        lowest = mapping->start;
    add_unless_agents(
        scan, (struct range){lowest > mapping->start ? lowest : mapping->start, mapping->end},
        false, (struct holder){HELD_BY_THREAD, owner->tid});
}

static void add_the_rest(struct scan *scan, const struct mapping *mapping)
{
    struct found_object object;
    struct mapping rest = *mapping;
    rest.start = end_of_globals(mapping, &object);
    if (rest.start < rest.end && !stack_owner(scan->roots, mapping) &&
        (scan->knows_used_pages || !mapping->is_protected))
        add_other_mapping(scan, &rest);
}

/* Devices and the kernel's own pages hold no pointers, and reading them may have effects. A vast
 * range without access is only reserved. */
static bool may_hold_roots(const struct scan *scan, const struct mapping *mapping,
                           const char *modes)
{
    const char *name = mapping->name;
    bool is_memory = strncmp(name, "/dev/zero", 9) == 0 || strncmp(name, "/dev/shm/", 9) == 0;
    bool is_special = (strncmp(name, "/dev/", 5) == 0 && !is_memory) ||
                      strncmp(name, "[v", 2) == 0 || strncmp(name, "anon_inode:", 11) == 0;
    bool is_read_only_file =
        name[0] == '/' && modes[1] != 'w' && (modes[2] == 'x' || mapping->is_shared);
    return (modes[0] == 'r' || mapping->is_protected) && !is_special && !is_read_only_file &&
           mapping->start != (uintptr_t)scan->roots->pause;
}

typedef void mapping_visitor(struct scan *scan, const struct mapping *mapping);

/* From glibc 2.42 on, a stack's guard has no mapping of its own, and neighbours share one. */
static void split_at_guards(struct scan *scan, const struct mapping *mapping, mapping_visitor *add)
{
    struct mapping part = *mapping;
    if (guard_pages_find(part.start, part.start + getpagesize(), true) != part.start) {
        add(scan, mapping);
        return;
    }
    part.is_guarded = true;
    for (; (part.start = guard_pages_find(part.start, mapping->end, false)) < mapping->end;
         part.start = part.end) {
        part.end = guard_pages_find(part.start, mapping->end, true);
        add(scan, &part);
    }
}

/* A line is "START-END MODES OFFSET DEVICE INODE NAME". */
static void each_mapping(struct scan *scan, mapping_visitor *add)
{
    uintptr_t end_of_guard = 0;
    for (const char *line = scan->roots->maps; *line; line = strchr(line, '\n') + 1) {
        char *rest;
        struct mapping mapping = {.start = strtoull(line, &rest, 16)};
        mapping.end = strtoull(rest + 1, &rest, 16);
        const char *modes = rest + 1;
        mapping.name = modes;
        for (int field = 0; field < 4; field++) {
            mapping.name += strcspn(mapping.name, " \n");
            mapping.name += strspn(mapping.name, " ");
        }
        mapping.is_shared = modes[3] == 's';
        mapping.is_guarded = mapping.start == end_of_guard;
        mapping.is_protected = strncmp(modes, "---p", 4) == 0 && mapping.name[0] != '/' &&
                               mapping.end - mapping.start <= PROTECTED_MAX;
        end_of_guard = strncmp(modes, "---", 3) == 0 ? mapping.end : 0;
        if (!may_hold_roots(scan, &mapping, modes))
            continue;
        if (msync((void *)mapping.start, mapping.end - mapping.start, MS_ASYNC) == 0)
            split_at_guards(scan, &mapping, add);
        else
            scan->problem =
                "the program keeps some of its memory from being copied (MADV_DONTFORK)";
    }
}

/* In the copy, a guard page within a block may be read, and so may data that is locked away. */
static void unprotect(struct scan *scan, const struct mapping *mapping)
{
    (void)scan;
    if (mapping->is_protected)
        mprotect((void *)mapping->start, mapping->end - mapping->start, PROT_READ);
}

static void add_words(struct scan *scan, const void *words, size_t size, pid_t tid)
{
    marks_add_roots(scan->marks, (uintptr_t)words, (uintptr_t)words + size,
                    (struct holder){HELD_BY_THREAD, tid}, false);
}

/* A handler of the program's may be running on a signal stack of the agent's. And the registry
 * holds the argument of each thread in glibc's place. */
static void add_registers(struct scan *scan)
{
    for (size_t i = 0; i <= scan->roots->pause->count; i++) {
        const struct paused_thread *thread = thread_at(scan->roots, i);
        add_words(scan, thread->general, sizeof(thread->general), thread->tid);
        add_words(scan, thread->vectors, sizeof(thread->vectors), thread->tid);
        for (const struct range *own = scan->agent; own < scan->agent + scan->agent_count; own++)
            if (thread->sp > own->start + RED_ZONE && thread->sp < own->end)
                add_words(scan, (void *)(thread->sp - RED_ZONE), own->end - thread->sp + RED_ZONE,
                          thread->tid);
    }
    for (size_t i = 0; i < thread_registry_size(); i++) {
        const struct thread_record *record = thread_registry_at(i);
        if (record->state == THREAD_RESERVED || record->state == THREAD_LIVE)
            add_words(scan, &record->argument, sizeof(record->argument), record->tid);
    }
}

static void add_early_block(uintptr_t start, uintptr_t end, void *pointer)
{
    struct scan *scan = pointer;
    uintptr_t first = start & -(uintptr_t)getpagesize();
    if (msync((void *)first, end - first, MS_ASYNC) == 0)
        add_used_pages(scan, (struct range){start, end}, false,
                       (struct holder){HELD_BY_UNTRACKED, 0}, false);
}

static void count_mapping(uintptr_t start, size_t size, void *count)
{
    (void)start, (void)size;
    ++*(size_t *)count;
}

const char *roots_mark_all(const struct roots *roots, struct marks *marks)
{
    struct scan scan = {roots, marks, .knows_used_pages = used_pages_begin()};
    each_mapping(&scan, unprotect);
    if (scan.problem)
        return scan.problem;
    marks_begin(marks);
    size_t count = 1;
    pages_each(count_mapping, &count);
    if (marks->failed ||
        !pages_reserve(&scan.agent, &scan.agent_capacity, count, sizeof(*scan.agent)))
        return "there was no memory for it";
    pages_each(list_agent_mapping, &scan);
    each_mapping(&scan, add_globals);
    marks_spread(marks);
    add_registers(&scan);
    each_mapping(&scan, add_stack);
    marks_spread(marks);
    each_mapping(&scan, add_the_rest);
    marks_spread(marks);
    early_blocks_each(add_early_block, &scan);
    marks_spread(marks);
    return NULL;
}
