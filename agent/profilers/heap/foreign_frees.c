#include "profilers/heap/foreign_frees.h"

#include "profilers/heap/thread_state.h"
#include "unwind/tables.h"
#include "util/pages.h"
#include "util/self.h"

enum { MIRROR_AFTER = 4096, MIRRORS_MAX = 1024 };

/* Only frees are counted in its sites, so what they hold, now and at a peak, is negative. */
struct mirror {
    struct site sites[SITE_BATCH];
    struct mirror *next;
};

static _Atomic size_t mirror_count;

static struct foreign_batch *batch_of(uint32_t site)
{
    return &site_chunk(site)->foreign_batches[site % SITE_CHUNK / SITE_BATCH];
}

/* A thread whose first call is a free gets its record only then, and may take over the owner's. */
static void add_mirror(void *site_number)
{
    uint32_t site = (uintptr_t)site_number;
    if (!heap_thread || thread_site_for_free(heap_thread, site) || !tables_lock())
        return;
    struct mirror *mirror = pages_map(sizeof(*mirror));
    if (mirror) {
        mirror->next = batch_of(site)->mirrors;
        batch_of(site)->mirrors = mirror;
        heap_thread->batches[site / SITE_BATCH] = mirror->sites;
        mirror_count++;
    }
    tables_unlock();
}

void foreign_free_count(uint32_t site, struct weight weight)
{
    if (site_is_parents(site))
        return;
    struct heap_thread *thread = self_busy() ? heap_thread : thread_current();
    if (thread)
        level_fall(&thread->share, weight.bytes);
    else
        level_change(-(int64_t)weight.bytes);

    struct foreign_frees *frees = &site_chunk(site)->foreign_frees[site % SITE_CHUNK];
    if (!batch_of(site)->has_frees)
        batch_of(site)->has_frees = true;
    uint32_t number = peak_number.value;
    uint64_t before = atomic_fetch_add(&frees->bytes, weight.bytes);
    if (frees->peak_number != number && atomic_exchange(&frees->peak_number, number) != number)
        atomic_store_explicit(&frees->bytes_at_peak, before, memory_order_relaxed);
    if ((frees->blocks += weight.blocks) % MIRROR_AFTER == 0 && thread && !self_busy() &&
        mirror_count < MIRRORS_MAX)
        slow_path_call(add_mirror, (void *)(uintptr_t)site);
}

READS_RACILY struct foreign_total foreign_frees_read(uint32_t site, struct peak_time peak)
{
    if (!batch_of(site)->has_frees)
        return (struct foreign_total){0};
    const struct foreign_frees *frees = &site_chunk(site)->foreign_frees[site % SITE_CHUNK];
    struct foreign_total total = {.freed = {frees->blocks, frees->bytes}};
    total.bytes_at_peak =
        has_changed_since(peak, frees->peak_number) ? frees->bytes_at_peak : total.freed.bytes;
    for (const struct mirror *mirror = batch_of(site)->mirrors; mirror; mirror = mirror->next) {
        const volatile struct site *copy = &mirror->sites[site % SITE_BATCH];
        uint64_t bytes = copy->freed.bytes;
        total.freed.blocks += copy->freed.blocks;
        total.freed.bytes += bytes;
        total.bytes_at_peak +=
            has_changed_since(peak, copy->peak_number) ? -(uint64_t)copy->held_at_peak : bytes;
    }
    return total;
}

void foreign_frees_clear(uint32_t site)
{
    if (batch_of(site)->has_frees)
        site_chunk(site)->foreign_frees[site % SITE_CHUNK] = (struct foreign_frees){0};
    for (struct mirror *mirror = batch_of(site)->mirrors; mirror; mirror = mirror->next)
        mirror->sites[site % SITE_BATCH] = (struct site){0};
}
