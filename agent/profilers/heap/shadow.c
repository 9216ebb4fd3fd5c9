#include "profilers/heap/shadow.h"

#include <sys/mman.h>

#include "unwind/tables.h"
#include "util/compiler.h"

enum { LEAVES_MAX = 1 << 14, STRETCH_ENTRIES = HUGE_PAGE_SIZE / sizeof(uint32_t) };

struct shadow shadow;

static struct shadow_leaf *mapped[LEAVES_MAX] LARGE;
static uintptr_t mapped_for[LEAVES_MAX] LARGE; /* where each one's addresses begin */
static size_t mapped_count;
static struct block_table huge;

static size_t leaf_size(void)
{
    size_t planes = shadow.spreader == SHADOW_WITH_PLANES ? 4 : 1;
    return sizeof(struct shadow_leaf) + planes * SHADOW_SMALL_COUNT * sizeof(uint32_t);
}

bool shadow_begin(bool blocks_32_apart)
{
    size_t size = sizeof(*shadow.leaves) << (ARCH_ADDRESS_BITS - SHADOW_LEAF_BITS);
    shadow.spreader = blocks_32_apart ? SHADOW_WITHOUT_PLANES : SHADOW_WITH_PLANES;
    shadow.leaves = pages_map(size);
    if (shadow.leaves)
        pages_advise(shadow.leaves, size, MADV_NOHUGEPAGE);
    return shadow.leaves != NULL;
}

void shadow_forget(void)
{
    for (size_t i = 0; i < mapped_count; i++)
        pages_advise(mapped[i], leaf_size(), MADV_DONTNEED);
    huge = (struct block_table){0};
}

static struct shadow_leaf *leaf_ensure(uintptr_t address)
{
    struct shadow_leaf *leaf = shadow_leaf(address);
    if (!leaf && mapped_count < LEAVES_MAX && (leaf = pages_map(leaf_size()))) {
        /* This spares fork the copying of page tables, and the parent a fault on every page. */
        pages_advise(leaf, leaf_size(), MADV_WIPEONFORK);
        pages_advise(leaf, leaf_size(), MADV_NOHUGEPAGE);
        size_t place = mapped_count++;
        for (; place > 0 && mapped_for[place - 1] > address; place--) {
            mapped[place] = mapped[place - 1];
            mapped_for[place] = mapped_for[place - 1];
        }
        mapped[place] = leaf;
        mapped_for[place] = address >> SHADOW_LEAF_BITS << SHADOW_LEAF_BITS;
        *shadow_leaf_place(address) = leaf;
    }
    return leaf;
}

struct placing {
    uintptr_t address;
    uint64_t size;
    uint32_t site;
    bool placed;
};

static void put_under_lock(void *pointer)
{
    struct placing *placing = pointer;
    uint64_t size = placing->size;
    if (!tables_lock())
        return;
    struct shadow_leaf *leaf = leaf_ensure(placing->address);
    struct live_block block = {placing->site, false, {1, size}};
    placing->placed =
        leaf && (size < SHADOW_HUGE_SIZE || blocks_put(&huge, (void *)placing->address, block));
    tables_unlock();
    if (placing->placed)
        shadow_put_in(leaf, placing->address, placing->site,
                      size < SHADOW_HUGE_SIZE ? size : SHADOW_HUGE_SIZE);
}

static READS_RACILY bool is_half_full(const uint32_t *stretch)
{
    enum { SPOTS = 16, SPOT_ENTRIES = 64 };
    size_t used = 0;
    for (size_t spot = 0; spot < SPOTS; spot++) {
        uint32_t any = 0;
        for (size_t i = 0; i < SPOT_ENTRIES; i++)
            any |= stretch[spot * STRETCH_ENTRIES / SPOTS + i];
        used += any != 0;
    }
    return used >= SPOTS / 2;
}

/* A heap that has filled one huge page's worth of entries will fill the next too, and a huge page
 * costs a tenth of its small ones' faults. */
void shadow_prepare_for_growth(uintptr_t address)
{
    struct shadow_leaf *leaf = shadow_leaf(address);
    static _Atomic bool examined[1 << 12] LARGE;
    size_t index = shadow_small(leaf, address) - leaf->small;
    size_t next = (index / STRETCH_ENTRIES + 1) * STRETCH_ENTRIES;
    _Atomic bool *done = &examined[(uintptr_t)&leaf->small[next] / HUGE_PAGE_SIZE % (1 << 12)];
    if (next - index > STRETCH_ENTRIES / 4 || next % SHADOW_SMALL_COUNT == 0 || *done)
        return;
    *done = true;
    size_t left = SHADOW_SMALL_COUNT - next % SHADOW_SMALL_COUNT;
    if (is_half_full(&leaf->small[next - STRETCH_ENTRIES]))
        pages_advise(&leaf->small[next], left * sizeof(uint32_t), MADV_HUGEPAGE);
}

bool shadow_put(const void *block, uint32_t site, uint64_t size)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    if (!leaf || size >= SHADOW_HUGE_SIZE) {
        struct placing placing = {(uintptr_t)block, size, site, false};
        slow_path_call(put_under_lock, &placing);
        return placing.placed;
    }
    shadow_put_in(leaf, (uintptr_t)block, site, size);
    return true;
}

struct live_block shadow_take(const void *block)
{
    struct shadow_leaf *leaf = shadow_leaf((uintptr_t)block);
    struct shadow_entry entry =
        leaf ? shadow_find(leaf, (uintptr_t)block) : (struct shadow_entry){0};
    if (entry.site == SITE_NONE)
        return (struct live_block){0};
    shadow_remove(entry);
    struct live_block taken = {entry.site, false, {1, entry.size}};
    if (entry.size == SHADOW_HUGE_SIZE && tables_lock()) {
        taken = blocks_take(&huge, block);
        tables_unlock();
    }
    return taken;
}

void shadow_copy_on_fork(bool copies)
{
    for (size_t i = 0; i < mapped_count; i++)
        pages_advise(mapped[i], leaf_size(), copies ? MADV_KEEPONFORK : MADV_WIPEONFORK);
}

static void visit_wide(uint64_t entry, uintptr_t from, shadow_visitor *visit, void *context)
{
    uintptr_t address =
        (from & -(uintptr_t)SHADOW_LARGE_SIZE) + (entry >> SITE_BITS) % SHADOW_LARGE_SIZE;
    struct live_block block = {entry % SITES_MAX, false, {1, entry >> SHADOW_SIZE_SHIFT}};
    if (block.site == SITE_NONE || address - from >= SHADOW_MEDIUM_SIZE)
        return;
    if (block.weight.bytes == SHADOW_HUGE_SIZE)
        block = blocks_find(&huge, (const void *)address);
    visit(address, block, context);
}

void shadow_each(shadow_visitor *visit, void *context)
{
    size_t step = shadow.spreader == SHADOW_WITH_PLANES ? 8 : 32;
    for (size_t i = 0; i < mapped_count; i++) {
        uintptr_t end = mapped_for[i] + ((uintptr_t)1 << SHADOW_LEAF_BITS);
        for (uintptr_t from = mapped_for[i]; from < end; from += SHADOW_MEDIUM_SIZE) {
            for (uintptr_t address = from; address < from + SHADOW_MEDIUM_SIZE; address += step) {
                struct shadow_entry entry = shadow_small_entry(shadow_small(mapped[i], address));
                if (entry.site != SITE_NONE)
                    visit(address, (struct live_block){entry.site, false, {1, entry.size}},
                          context);
            }
            visit_wide(*shadow_medium(mapped[i], from), from, visit, context);
            visit_wide(*shadow_large(mapped[i], from), from, visit, context);
        }
    }
}

const struct block_table *shadow_huge_blocks(void)
{
    return &huge;
}
