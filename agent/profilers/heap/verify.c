#include "profilers/heap/verify.h"

#include "profilers/heap/account.h"
#include "unwind/fallback.h"
#include "unwind/stacks.h"

_Atomic uint64_t stacks_verified, stacks_mismatched;

static bool matches(uint32_t node, struct backtrace trace)
{
    for (size_t i = 0; i < trace.depth; i++) {
        uintptr_t address = (uintptr_t)trace.addresses[i];
        if (modules_is_agent(address - 1))
            continue;
        if (node < NODE_FIRST)
            return false;
        const struct location *location = locations_at(stacks_node(node)->location);
        if (location->return_address != address || (location->module && location->module->unloaded))
            return false;
        node = stacks_node(node)->parent;
    }
    return node == (trace.truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT);
}

void verify_stack(uint32_t site, struct caller caller)
{
    struct heap_thread *thread = account_enter();
    if (!thread)
        return;
    struct walker *walker = &thread->walker;
    struct backtrace trace =
        fallback_unwind(caller, walker->addresses, COUNT_OF(walker->addresses));
    stacks_verified++;
    stacks_mismatched += !matches(site_identity(site)->stack, trace);
    account_leave();
}
