#include "profilers/heap/leak_marks.h"

#include <sys/mman.h>

#include "profilers/heap/allocator.h"
#include "profilers/heap/glibc_heap.h"
#include "profilers/heap/shadow.h"

enum { WORD = sizeof(uintptr_t), GRANULE_BITS = 9, STRETCH_BITS = 27 };
enum { GRANULES = 1 << (STRETCH_BITS - GRANULE_BITS), VAGUENESS = 16 };

enum origin { FROM_DATA, FROM_THREAD, FROM_GLIBC };

#define ADDRESS_MASK (((uintptr_t)1 << ARCH_ADDRESS_BITS) - 1)

/* A block of no bytes still has an address. */
static uintptr_t end_of(const struct marked_block *block)
{
    return block->start + (block->size ? block->size : 1) + (uintptr_t)block->is_vague * VAGUENESS;
}

static void add_block(uintptr_t address, struct live_block live, void *pointer)
{
    struct marks *marks = pointer;
    struct marked_block block = {address, live.weight.bytes, false, live.site};
    if (shadow.spreader == SHADOW_WITHOUT_PLANES && block.size < SHADOW_MEDIUM_SIZE) {
        /* A block's header is on its own page. */
        bool first = address % 4096 != 0 ? glibc_could_be_block(address, block.size) : true;
        bool second = glibc_could_be_block(address + VAGUENESS, block.size);
        block.is_vague = first == second;
        block.start += second && !first ? VAGUENESS : 0;
    }
    if (!pages_reserve(&marks->blocks, &marks->capacity, marks->count + 1, sizeof(block))) {
        marks->failed = true;
        return;
    }
    size_t place = marks->count++;
    for (; place > 0 && marks->blocks[place - 1].start > block.start; place--)
        marks->blocks[place] = marks->blocks[place - 1];
    marks->blocks[place] = block;
}

static void *take_memory(struct marks *marks, size_t size, bool is_dense)
{
    void *memory = pages_map(size + 1);
    marks->failed |= !memory;
    if (memory && is_dense)
        pages_advise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static void build_index(struct marks *marks)
{
    for (size_t next = 0; next < marks->count && !marks->failed;) {
        uintptr_t stretch = marks->blocks[next].start >> STRETCH_BITS;
        uint32_t *firsts = marks->index[stretch] =
            take_memory(marks, GRANULES * sizeof(*firsts), false);
        for (uintptr_t granule = 0; firsts && granule < GRANULES; granule++) {
            firsts[granule] = next;
            while (next < marks->count &&
                   marks->blocks[next].start >> GRANULE_BITS == stretch * GRANULES + granule)
                next++;
        }
    }
}

void marks_begin(struct marks *marks)
{
    *marks = (struct marks){.holder_count = 1};
    marks->capacity = HUGE_PAGE_SIZE; /* it keeps its advice as it grows */
    marks->blocks = take_memory(marks, marks->capacity * sizeof(*marks->blocks), true);
    if (marks->blocks)
        shadow_each(add_block, marks);
    marks->failed |= marks->count >= UINT32_MAX;
    marks->holder_of = take_memory(marks, marks->count * sizeof(*marks->holder_of), true);
    marks->queue = take_memory(marks, marks->count * sizeof(*marks->queue), true);
    marks->holders = take_memory(marks, (marks->count + 1) * sizeof(*marks->holders), false);
    marks->index =
        take_memory(marks, sizeof(*marks->index) << (ARCH_ADDRESS_BITS - STRETCH_BITS), false);
    build_index(marks);
}

/* How many blocks begin at or before an address. */
ALWAYS_INLINE size_t count_up_to(const struct marks *marks, uintptr_t address)
{
    const uint32_t *firsts = marks->index[address >> STRETCH_BITS];
    size_t low = firsts ? firsts[(address >> GRANULE_BITS) % GRANULES] : 0;
    for (size_t high = marks->count; !firsts && low < high;) {
        size_t middle = low + (high - low) / 2;
        if (marks->blocks[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low < marks->count && marks->blocks[low].start <= address)
        low++;
    return low;
}

/* A block may be all header, and be known by the address of its end, as an empty one of talloc's
 * is. But that is also where glibc's next chunk begins, and malloc leaves such addresses on the
 * stack. */
ALWAYS_INLINE bool keeps(uintptr_t address, const struct marked_block *block, enum origin origin)
{
    enum { HEADER_MAX = 128, TALLOC_HEADER = 96 };
    uintptr_t end = end_of(block);
    if (origin == FROM_GLIBC && !block->is_vague && address > block->start &&
        address % GLIBC_CHUNK_HEADER == 0)
        return address + WORD < end;
    if (address == end)
        return origin == FROM_THREAD ? block->size == TALLOC_HEADER : block->size <= HEADER_MAX;
    return address < end;
}

/* Returns whether it has marked a block. The top bits of a pointer may hold a tag. */
ALWAYS_INLINE bool follow(struct marks *marks, uintptr_t word, uint32_t holder, enum origin origin)
{
    uintptr_t address = word & ADDRESS_MASK;
    if (address < marks->blocks[0].start || address > end_of(&marks->blocks[marks->count - 1]))
        return false;
    bool marked = false;
    /* A linked list costs a cache miss for each table. These two let them overlap. */
    __builtin_prefetch((const void *)address);
    if (marks->index[address >> STRETCH_BITS])
        __builtin_prefetch(&marks->holder_of[marks->index[address >> STRETCH_BITS]
                                                         [(address >> GRANULE_BITS) % GRANULES]]);
    for (size_t i = count_up_to(marks, address); i-- > 0;) {
        const struct marked_block *block = &marks->blocks[i];
        if (!marks->holder_of[i] && keeps(address, block, origin)) {
            marks->holder_of[i] = holder;
            marks->queue[marks->queue_end++] = i;
            marked = true;
        }
        if (!block->is_vague) /* or else it may overlap the one before */
            break;
    }
    return marked;
}

static void add_root(struct marks *marks, uintptr_t address, struct holder holder, bool from_glibc)
{
    if (holder.kind == HELD_BY_GLOBAL)
        holder.which = address;
    enum origin origin = from_glibc                      ? FROM_GLIBC
                         : holder.kind == HELD_BY_THREAD ? FROM_THREAD
                                                         : FROM_DATA;
    struct holder last = marks->holders[marks->holder_count - 1];
    bool is_new = last.kind != holder.kind || last.which != holder.which;
    if (follow(marks, *(const uintptr_t *)address, marks->holder_count - !is_new, origin) && is_new)
        marks->holders[marks->holder_count++] = holder;
}

void marks_add_roots(struct marks *marks, uintptr_t start, uintptr_t end, struct holder holder,
                     bool from_glibc)
{
    if (marks->count == 0 || start > ADDRESS_MASK)
        return;
    size_t next = count_up_to(marks, start);
    next -= next > 0;
    for (uintptr_t at = (start + WORD - 1) & -(uintptr_t)WORD; at + WORD <= end;) {
        const struct marked_block *block = &marks->blocks[next];
        if (next < marks->count && at >= block->start + (uintptr_t)block->is_vague * VAGUENESS) {
            uintptr_t past = (block->start + block->size + WORD - 1) & -(uintptr_t)WORD;
            at = past > at ? past : at;
            next++;
        } else {
            add_root(marks, at, holder, from_glibc);
            at += WORD;
        }
    }
}

void marks_spread(struct marks *marks)
{
    while (marks->queue_start < marks->queue_end) {
        uint32_t i = marks->queue[marks->queue_start++];
        const uintptr_t *end = (const uintptr_t *)end_of(&marks->blocks[i]);
        for (const uintptr_t *word = (const uintptr_t *)marks->blocks[i].start; word + 1 <= end;
             word++)
            follow(marks, *word, marks->holder_of[i], FROM_DATA);
    }
}
