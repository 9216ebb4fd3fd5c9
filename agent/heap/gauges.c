/* The heap's size, for the timeline and for dumps that it triggers. */
#include "heap/heap.h"
#include "heap/reading.h"
#include "heap/sampled.h"
#include "heap/shadow.h"
#include "heap/tracker.h"

READS_RACILY bool heap_read_levels(struct heap_levels *levels)
{
    if (tracker_mode() == HEAP_OFF)
        return false;
    int64_t live = reading_level();
    *levels = (struct heap_levels){.live_bytes = live > 0 ? live : 0};
    for (size_t i = 0; i < threads_count(); i++) {
        levels->allocs += threads_at(i)->allocated.blocks;
        levels->bytes += threads_at(i)->allocated.bytes;
    }
    return true;
}

bool heap_is_sampling(void)
{
    return tracker_mode() == HEAP_SAMPLED;
}

void heap_each_large_block(void (*visit)(uintptr_t address, uint64_t size, void *context),
                           void *context)
{
    const struct block_table *tables[] = {shadow_huge_blocks(), sampled_blocks()};
    if (!tracker_has_begun() || !heap_lock())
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
    heap_unlock();
}
