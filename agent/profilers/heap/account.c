#include "profilers/heap/account.h"

#include "unwind/unwinder.h"

static void look_for_handler(void *may_be_in_handler)
{
    uintptr_t addresses[DEPTH_MAX];
    struct registers start = registers_of_caller(CALLER());
    struct backtrace trace = unwind(&start, NULL, addresses, DEPTH_MAX);
    *(bool *)may_be_in_handler =
        trace.has_interruption || (trace.truncated && trace.depth < DEPTH_MAX);
}

/* The stack cache and the site map are whole at every instruction; the walker is not. */
bool account_recover(void)
{
    bool may_be_in_handler = true;
    if (heap_thread)
        slow_path_call(look_for_handler, &may_be_in_handler);
    if (may_be_in_handler)
        return false;
    heap_thread->walker.proven = false;
    heap_losses[LOST_TO_JUMP]++;
    return true;
}

void account_foreign_free(uint32_t site, struct weight weight)
{
    struct heap_thread *thread = self_busy() ? heap_thread : thread_current();
    if (thread)
        level_fall(&thread->share, weight.bytes);
    else
        level_change(-(int64_t)weight.bytes);

    struct site_chunk *chunk = site_chunk(site);
    struct foreign_frees *frees = &chunk->foreign_frees[site % SITE_CHUNK];
    if (!chunk->has_foreign_frees[site % SITE_CHUNK / SITE_BATCH])
        chunk->has_foreign_frees[site % SITE_CHUNK / SITE_BATCH] = true;
    uint32_t number = peak_number.value;
    uint64_t before = atomic_fetch_add(&frees->bytes, weight.bytes);
    if (frees->peak_number != number && atomic_exchange(&frees->peak_number, number) != number)
        atomic_store_explicit(&frees->bytes_at_peak, before, memory_order_relaxed);
    frees->blocks += weight.blocks;
}

void account_lost_block(uint32_t site, struct weight weight)
{
    heap_losses[LOST_BLOCK]++;
    account_free((struct live_block){site, false, weight}, false);
}
