#include "profilers/heap/leak_marks.h"

#include <sys/mman.h>

#include "profilers/heap/allocator.h"
#include "profilers/heap/glibc_heap.h"
#include "profilers/heap/leak_pages.h"
#include "profilers/heap/shadow.h"

enum { WORD = sizeof(uintptr_t), GRANULE_BITS = 9, STRETCH_BITS = 27 };
enum { GRANULES = 1 << (STRETCH_BITS - GRANULE_BITS), VAGUENESS = 16 };
enum { BATCH_SIZE = 128, LOOKAHEAD = 8, MAY_BE_SPARSE = 64 << 10 };

#define IS_LIST ((uint32_t)1 << 31)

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
    if (site_is_parents(live.site))
        return;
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

/* Only the stretches that a block touches get a table, so the others turn a word away at once. */
static void build_index(struct marks *marks)
{
    uintptr_t stretch = 0;
    for (size_t next = 0; !marks->failed; stretch++) {
        if (next == 0 || end_of(&marks->blocks[next - 1]) >> STRETCH_BITS < stretch) {
            if (next == marks->count)
                return;
            stretch = marks->blocks[next].start >> STRETCH_BITS;
        }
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

/* Where the index has the first block from an address's granule on; NULL if no block is near. */
ALWAYS_INLINE const uint32_t *index_entry(const struct marks *marks, uintptr_t address)
{
    const uint32_t *firsts = marks->index[address >> STRETCH_BITS];
    return firsts ? &firsts[(address >> GRANULE_BITS) % GRANULES] : NULL;
}

/* How many blocks begin at or before an address, of which `first` are known to. */
ALWAYS_INLINE size_t count_up_to(const struct marks *marks, size_t first, uintptr_t address)
{
    while (first < marks->count && marks->blocks[first].start <= address)
        first++;
    return first;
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

/* Words that may point into blocks. They are looked up together, so that their cache misses
 * overlap. */
struct batch {
    struct marks *marks;
    void (*found)(struct batch *batch, uintptr_t source, uint32_t target);
    enum origin origin;
    struct holder holder; /* of roots */
    uint32_t block;       /* that is being read */
    size_t count;
    struct {
        uintptr_t address, source; /* a root's address, or a block's number */
        const uint32_t *entry;
    } words[BATCH_SIZE];
};

static void batch_flush(struct batch *batch)
{
    const struct marks *marks = batch->marks;
    for (size_t k = 0; k < batch->count; k++) {
        const struct marked_block *first = &marks->blocks[*batch->words[k].entry];
        __builtin_prefetch(first - 1);
        __builtin_prefetch(first + 3);
    }
    for (size_t k = 0; k < batch->count; k++) {
        uintptr_t address = batch->words[k].address;
        for (size_t i = count_up_to(marks, *batch->words[k].entry, address); i-- > 0;) {
            if (keeps(address, &marks->blocks[i], batch->origin))
                batch->found(batch, batch->words[k].source, i);
            if (!marks->blocks[i].is_vague) /* or else it may overlap the one before */
                break;
        }
    }
    batch->count = 0;
}

/* The top bits of a pointer may hold a tag. */
ALWAYS_INLINE void batch_add(struct batch *batch, uintptr_t word, uintptr_t source)
{
    uintptr_t address = word & ADDRESS_MASK;
    const uint32_t *entry = index_entry(batch->marks, address);
    if (!entry)
        return;
    __builtin_prefetch(entry);
    batch->words[batch->count].address = address;
    batch->words[batch->count].source = source;
    batch->words[batch->count].entry = entry;
    if (++batch->count == BATCH_SIZE)
        batch_flush(batch);
}

static void append_link(struct marks *marks, uint32_t link)
{
    if (marks->link_count < IS_LIST &&
        pages_reserve(&marks->links, &marks->link_capacity, marks->link_count + 1, sizeof(link)))
        marks->links[marks->link_count++] = link;
    else
        marks->failed = true;
}

/* A block's links come one after the other, so its list is the last one, and can grow. */
static void add_link(struct batch *batch, uintptr_t source, uint32_t target)
{
    struct marks *marks = batch->marks;
    struct node *node = &marks->nodes[source];
    uint32_t link = target + 1;
    if (target == source || link == node->first || link == node->rest || marks->failed)
        return;
    if (!node->rest) {
        *(node->first ? &node->rest : &node->first) = link;
        return;
    }
    if (node->rest & IS_LIST) {
        marks->link_count--;
    } else {
        append_link(marks, node->rest);
        node->rest = IS_LIST | (marks->link_count - 1);
    }
    append_link(marks, link);
    append_link(marks, 0);
}

static void read_words(uintptr_t start, uintptr_t end, void *pointer)
{
    struct batch *batch = pointer;
    for (uintptr_t at = (start + WORD - 1) & -(uintptr_t)WORD; at + WORD <= end; at += WORD)
        batch_add(batch, *(const uintptr_t *)at, batch->block);
}

/* A program may use all that malloc_usable_size() gives. With other allocators, that rest is a
 * root. */
static uintptr_t usable_end_of(const struct marked_block *block)
{
    uintptr_t end = end_of(block), page = getpagesize();
    if (!real.is_glibc)
        return end;
    if (block->is_vague) /* its header is unknown: add the usual rest, if the page has it */
        return (end - 1) % page + VAGUENESS < page ? end + VAGUENESS - 1 : end;
    uint64_t usable = glibc_usable_size(block->start);
    return usable - block->size <= page + GLIBC_CHUNK_MIN ? block->start + usable : end;
}

static void link_blocks(struct marks *marks)
{
    struct batch batch = {marks, add_link, .origin = FROM_DATA};
    for (; batch.block < marks->count; batch.block++) {
        const struct marked_block *block = &marks->blocks[batch.block];
        if (block->size < MAY_BE_SPARSE)
            read_words(block->start, usable_end_of(block), &batch);
        else
            used_pages_each(block->start, usable_end_of(block), false, read_words, &batch);
    }
    batch_flush(&batch);
}

void marks_begin(struct marks *marks)
{
    *marks = (struct marks){.holder_count = 1};
    marks->capacity = marks->link_capacity = HUGE_PAGE_SIZE; /* they keep the advice as they grow */
    marks->blocks = take_memory(marks, marks->capacity * sizeof(*marks->blocks), true);
    marks->links = take_memory(marks, marks->link_capacity * sizeof(*marks->links), true);
    if (marks->blocks)
        shadow_each(add_block, marks);
    marks->failed |= marks->count >= IS_LIST - 1;
    marks->nodes = take_memory(marks, marks->count * sizeof(*marks->nodes), true);
    marks->queue = take_memory(marks, marks->count * sizeof(*marks->queue), true);
    marks->holders = take_memory(marks, (marks->count + 1) * sizeof(*marks->holders), false);
    marks->index =
        take_memory(marks, sizeof(*marks->index) << (ARCH_ADDRESS_BITS - STRETCH_BITS), false);
    build_index(marks);
    if (!marks->failed)
        link_blocks(marks);
}

ALWAYS_INLINE void mark(struct marks *marks, uint32_t block, uint32_t holder)
{
    if (marks->nodes[block].holder)
        return;
    marks->nodes[block].holder = holder;
    marks->queue[marks->queue_end++] = block;
}

static void add_root(struct batch *batch, uintptr_t address, uint32_t target)
{
    struct marks *marks = batch->marks;
    struct holder holder = batch->holder, last = marks->holders[marks->holder_count - 1];
    if (marks->nodes[target].holder)
        return;
    if (holder.kind == HELD_BY_GLOBAL)
        holder.which = address;
    if (last.kind != holder.kind || last.which != holder.which)
        marks->holders[marks->holder_count++] = holder;
    mark(marks, target, marks->holder_count - 1);
}

void marks_add_roots(struct marks *marks, uintptr_t start, uintptr_t end, struct holder holder,
                     bool from_glibc)
{
    if (start > ADDRESS_MASK)
        return;
    enum origin origin = from_glibc                      ? FROM_GLIBC
                         : holder.kind == HELD_BY_THREAD ? FROM_THREAD
                                                         : FROM_DATA;
    struct batch batch = {marks, add_root, origin, .holder = holder};
    const uint32_t *entry = index_entry(marks, start);
    size_t next = entry ? count_up_to(marks, *entry, start) : marks->count;
    next -= entry && next > 0;
    for (uintptr_t at = (start + WORD - 1) & -(uintptr_t)WORD; at + WORD <= end;) {
        const struct marked_block *block = &marks->blocks[next];
        if (next < marks->count && at >= block->start + (uintptr_t)block->is_vague * VAGUENESS) {
            uintptr_t past = (block->start + block->size + WORD - 1) & -(uintptr_t)WORD;
            at = past > at ? past : at;
            next++;
        } else {
            batch_add(&batch, *(const uintptr_t *)at, at);
            at += WORD;
        }
    }
    batch_flush(&batch);
}

ALWAYS_INLINE void prefetch_queue(const struct marks *marks)
{
    const uint32_t *next = &marks->queue[marks->queue_start];
    if (marks->queue_start + 2 * (size_t)LOOKAHEAD >= marks->queue_end)
        return;
    __builtin_prefetch(&marks->nodes[next[2 * (size_t)LOOKAHEAD]]);
    const struct node *node = &marks->nodes[next[LOOKAHEAD]];
    __builtin_prefetch(&marks->nodes[node->first] - 1);
    __builtin_prefetch(node->rest & IS_LIST ? (void *)&marks->links[node->rest - IS_LIST]
                                            : &marks->nodes[node->rest] - 1);
}

void marks_spread(struct marks *marks)
{
    while (marks->queue_start < marks->queue_end) {
        prefetch_queue(marks);
        struct node node = marks->nodes[marks->queue[marks->queue_start++]];
        if (node.first)
            mark(marks, node.first - 1, node.holder);
        if (node.rest & IS_LIST)
            for (const uint32_t *link = &marks->links[node.rest - IS_LIST]; *link; link++)
                mark(marks, *link - 1, node.holder);
        else if (node.rest)
            mark(marks, node.rest - 1, node.holder);
    }
}
