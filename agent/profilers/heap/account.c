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

/* The site map is whole at every instruction. The walker is not, and the stack cache may have an
 * entry that unloading a library would overlook. */
bool account_recover(void)
{
    bool may_be_in_handler = true;
    if (heap_thread)
        slow_path_call(look_for_handler, &may_be_in_handler);
    if (may_be_in_handler)
        return false;
    heap_thread->walker.proven = false;
    cache_forget(&heap_thread->cache);
    heap_losses[LOST_TO_JUMP]++;
    return true;
}

void account_lost_block(uint32_t site, struct weight weight)
{
    heap_losses[LOST_BLOCK]++;
    account_free((struct live_block){site, false, weight}, false);
}
