#include "profilers/timeline/resident_split.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/proc.h"
#include "os/threads.h"
#include "profilers/heap/glibc_heap.h"
#include "profilers/heap/heap.h"
#include "profilers/timeline/resident_pages.h"
#include "util/pages.h"

/* A mapping with room for more heaps than this is some runtime's reservation. */
enum { HEAPS_IN_A_ROW_MAX = 1024 };

/* Anonymous and writable memory. */
struct region {
    uintptr_t start, end;
    bool arena;
    uintptr_t stacks_end; /* up to where it has been counted as stacks */
};

struct regions {
    struct region *items;
    size_t count, capacity;
};

struct survey {
    struct regions mapped; /* by address */
    struct regions large_blocks;
    uint64_t allocator, stacks, agent;
    uint64_t untouched; /* of live blocks: allocated, but not resident */
};

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void push(struct regions *regions, struct region region)
{
    if (region.start < region.end &&
        pages_reserve(&regions->items, &regions->capacity, regions->count + 1, sizeof(region)))
        regions->items[regions->count++] = region;
}

static void add_region(struct survey *survey, uintptr_t start, uintptr_t end, bool arena)
{
    push(&survey->mapped, (struct region){start, end, arena, start});
    if (arena)
        survey->allocator += resident_pages_bytes(start, end);
}

/* The kernel reads the header, since the program may unmap it at any moment. */
static bool is_glibc_heap(uintptr_t start, uintptr_t end)
{
    struct glibc_heap_header header;
    struct iovec to = {&header, sizeof(header)};
    struct iovec from = {(void *)start, sizeof(header)};
    return resident_pages_bytes(start, start + 1) &&
           process_vm_readv(gettid(), &to, 1, &from, 1, 0) == sizeof(header) &&
           glibc_is_heap(&header, end - start);
}

/* The kernel joins neighbouring mappings, so heaps may lie anywhere in one. */
static void add_anonymous(struct survey *survey, uintptr_t start, uintptr_t end)
{
    uintptr_t heap = (start + GLIBC_HEAP_SIZE - 1) & -GLIBC_HEAP_SIZE;
    bool search = heap_uses_glibc() && (end - start) / GLIBC_HEAP_SIZE < HEAPS_IN_A_ROW_MAX;
    for (; search && heap < end; heap += GLIBC_HEAP_SIZE) {
        if (!is_glibc_heap(heap, end))
            continue;
        add_region(survey, start, heap, false);
        start = least(end, heap + GLIBC_HEAP_SIZE);
        add_region(survey, heap, start, true);
    }
    add_region(survey, start, end, false);
}

/* A line is "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
static void add_mapping(struct survey *survey, char *line)
{
    uintptr_t start = strtoull(line, &line, 16);
    uintptr_t end = strtoull(line + 1, &line, 16);
    if (strncmp(line, " rw", 3) != 0 || line[4] != 'p' || strchr(line, '/'))
        return;
    if (strstr(line, "[stack]"))
        survey->stacks += resident_pages_bytes(start, end);
    else if (strstr(line, "[heap]"))
        add_region(survey, start, end, true);
    else
        add_anonymous(survey, start, end);
}

static int compare_to_region(const void *key, const void *element)
{
    uintptr_t address = *(const uintptr_t *)key;
    const struct region *region = element;
    return address < region->start ? -1 : address >= region->end;
}

static struct region *find_region(const struct survey *survey, uintptr_t address)
{
    if (!survey->mapped.count)
        return NULL;
    return bsearch(&address, survey->mapped.items, survey->mapped.count, sizeof(struct region),
                   compare_to_region);
}

/* glibc keeps a thread's robust list in its descriptor, at the top of its stack. Since 2.42 its
 * guard pages need no mapping of their own, so neighbouring stacks share one. */
static void add_stack(pid_t tid, void *context)
{
    struct survey *survey = context;
    uintptr_t top;
    size_t length;
    if (tid == getpid() || syscall(SYS_get_robust_list, tid, &top, &length) != 0)
        return;
    struct region *region = find_region(survey, top);
    if (!region || region->arena || top <= region->stacks_end)
        return;
    *(tid == threads_agent_id() ? &survey->agent : &survey->stacks) +=
        resident_pages_bytes(region->stacks_end, top);
    region->stacks_end = top;
}

static void list_large_block(uintptr_t address, uint64_t size, void *blocks)
{
    push(blocks, (struct region){.start = address, .end = address + size});
}

/* They are listed first and measured afterwards, since the tracker's lock is held while it lists.
 */
static void add_large_blocks(struct survey *survey)
{
    heap_each_large_block(list_large_block, &survey->large_blocks);
    for (size_t i = 0; i < survey->large_blocks.count; i++) {
        const struct region *block = &survey->large_blocks.items[i];
        const struct region *region = find_region(survey, block->start);
        uint64_t size = block->end - block->start;
        uint64_t resident = resident_pages_bytes(block->start, block->end);
        survey->untouched += size - least(size, resident);
        if (region && !region->arena)
            survey->allocator += resident;
    }
}

static void add_agent_pages(uintptr_t start, size_t size, void *context)
{
    struct survey *survey = context;
    survey->agent += resident_pages_written_bytes(start, start + size);
}

static bool take_survey(struct survey *survey, bool under_seccomp)
{
    struct text maps = {0};
    bool possible =
        resident_pages_begin(under_seccomp) && proc_read_file("/proc/thread-self/maps", &maps);
    if (possible) {
        pages_each(add_agent_pages, survey);
        for (char *rest = maps.data, *line; (line = strsep(&rest, "\n")) && *line;)
            add_mapping(survey, line);
        threads_each(add_stack, survey);
        add_large_blocks(survey);
    }
    resident_pages_end();
    text_free(&maps);
    pages_unmap(survey->mapped.items, survey->mapped.capacity * sizeof(struct region));
    pages_unmap(survey->large_blocks.items, survey->large_blocks.capacity * sizeof(struct region));
    return possible;
}

static uint64_t status_number(const struct text *status, const char *key)
{
    const char *line = strstr(status->data, key);
    return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

/* Takes a share out of what is left, so that the shares add up although the program runs on. */
static uint64_t take(uint64_t *left, uint64_t share)
{
    share = least(share, *left);
    *left -= share;
    return share;
}

static void describe_split(const struct text *status, const struct survey *survey, bool untracked,
                           struct text *json)
{
    struct heap_levels levels = {0};
    untracked |= !heap_read_levels(&levels);
    uint64_t files = status_number(status, "\nRssFile:") * 1024;
    uint64_t shared = status_number(status, "\nRssShmem:") * 1024;
    uint64_t anonymous = status_number(status, "\nRssAnon:") * 1024;
    json_open(json, "memory", '{');
    json_integer(json, "resident", (int64_t)(anonymous + files + shared));
    json_integer(json, "files", (int64_t)files);
    json_integer(json, "shared", (int64_t)shared);
    json_integer(json, "stacks", (int64_t)take(&anonymous, survey->stacks));
    json_integer(json, "agent", (int64_t)take(&anonymous, survey->agent));
    uint64_t heap = take(&anonymous, heap_uses_glibc() ? survey->allocator : anonymous);
    uint64_t touched = levels.live_bytes - least(levels.live_bytes, survey->untouched);
    json_integer(json, "live", (int64_t)take(&heap, touched));
    json_integer(json, "slack", (int64_t)heap);
    json_integer(json, "anonymous", (int64_t)anonymous);
    json_boolean(json, "slack_has_untracked", untracked);
    json_boolean(json, "slack_has_anonymous", !heap_uses_glibc());
    json_close(json, '}');
}

void resident_describe(bool untracked, struct text *json)
{
    struct text status = {0};
    struct survey survey = {0};
    if (proc_read_file("/proc/thread-self/status", &status) &&
        take_survey(&survey, status_number(&status, "\nSeccomp:") != 0))
        describe_split(&status, &survey, untracked, json);
    text_free(&status);
}
