/* The heap's size, for the timeline and for dumps that it triggers. */
#include "profilers/heap/heap.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/shadow.h"
#include "profilers/heap/snapshot.h"
#include "profilers/heap/tracker.h"
#include "unwind/tables.h"

READS_RACILY bool heap_read_levels(struct heap_levels *levels)
{
    if (tracker_mode() == HEAP_OFF)
        return false;
    int64_t live = snapshot_level();
    *levels = (struct heap_levels){.live_bytes = live > 0 ? live : 0,
                                   .are_estimates = heap_is_sampling()};
    for (size_t i = 0; i < heap_threads_count(); i++) {
        levels->allocs += heap_threads_at(i)->allocated.blocks;
        levels->bytes += heap_threads_at(i)->allocated.bytes;
    }
    return true;
}

bool heap_has_begun(void)
{
    return tracker_has_begun();
}

bool heap_is_sampling(void)
{
    return tracker_mode() == HEAP_SAMPLED;
}

bool heap_uses_glibc(void)
{
    return real.is_glibc;
}

void heap_each_large_block(void (*visit)(uintptr_t address, uint64_t size, void *context),
                           void *context)
{
    const struct block_table *tables[] = {shadow_huge_blocks(), sampled_blocks()};
    if (!tracker_has_begun() || !tables_lock())
        return;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (size_t j = 0; tables[i]->entries && j < (size_t)1 << tables[i]->bits; j++) {
            const struct block_entry *entry = &tables[i]->entries[j];
            uint64_t size =
                entry->address ? entry->block.weight.bytes / entry->block.weight.blocks : 0;
            if (size >= SHADOW_HUGE_SIZE)
                visit((uintptr_t)entry->address, size, context);
        }
    }
    tables_unlock();
}
