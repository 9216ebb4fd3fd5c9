#include "profilers/heap/verify.h"

#include <dlfcn.h>
#include <errno.h>

#include "profilers/heap/account.h"
#include "unwind/libunwind.h"
#include "unwind/stacks.h"
#include "util/settings.h"

_Atomic uint64_t stacks_verified, stacks_mismatched;

static int (*reference_backtrace)(uintptr_t *buffer, int capacity);

bool verify_is_wanted(void)
{
    return setting_is_on(ENV_HEAP_CHECK);
}

const char *verify_load(void)
{
    void *library = libunwind_open();
    *(void **)&reference_backtrace = library ? dlsym(library, "unw_backtrace") : NULL;
    return reference_backtrace ? NULL : dlerror();
}

/* libunwind gives an interrupted instruction's own address, which is 1 less than ours. In
 * release 1.3, unw_backtrace() also takes 1 from each return address. */
static bool is_same_place(uintptr_t ours, uintptr_t reference)
{
    return ours - arch_unwound_address(reference) <= 1;
}

/* libunwind begins with the agent's own frames, and runs past the end of a makecontext() stack. */
static struct backtrace reference_stack(struct caller caller, uintptr_t *buffer, size_t capacity)
{
    int saved_errno = errno, found = reference_backtrace(buffer, (int)capacity);
    errno = saved_errno;
    size_t count = found > 0 ? found : 0, first = 0;
    while (first < count && !is_same_place(arch_code_address(caller.frame[1]), buffer[first]))
        first++;
    size_t end = first;
    while (end < count && buffer[end])
        if (is_same_place(unwind_context_end(), buffer[end++]))
            break;
    size_t depth = end - first;
    return (struct backtrace){.addresses = buffer + first,
                              .depth = depth > DEPTH_MAX ? DEPTH_MAX : depth,
                              .truncated = depth > DEPTH_MAX || end == capacity};
}

/* The agent's frames count toward DEPTH_MAX, and without tail calls the tracker has a few more. */
static bool is_at_depth_limit(struct backtrace trace, size_t frame)
{
    enum { EXTRA_FRAMES_MAX = 4 };
    return trace.truncated && frame + EXTRA_FRAMES_MAX >= DEPTH_MAX;
}

static bool matches(uint32_t node, struct backtrace trace)
{
    for (size_t i = 0; i < trace.depth; i++) {
        uintptr_t address = trace.addresses[i];
        if (modules_is_agent(address - 1))
            continue;
        if (node < NODE_FIRST)
            return node == NODE_TRUNCATED_ROOT && is_at_depth_limit(trace, i);
        const struct location *location = locations_at(stacks_node(node)->location);
        if (!is_same_place(location->return_address, address) ||
            (location->module && location->module->unloaded))
            return false;
        node = stacks_node(node)->parent;
    }
    return node == (trace.truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT);
}

struct charge {
    uint32_t site;
    struct caller caller;
};

static void compare(void *pointer)
{
    const struct charge *charge = pointer;
    struct walker *walker = &heap_thread->walker;
    struct backtrace trace =
        reference_stack(charge->caller, walker->addresses, COUNT_OF(walker->addresses));
    stacks_verified++;
    stacks_mismatched += !matches(site_identity(charge->site)->stack, trace);
}

void verify_stack(uint32_t site)
{
    if (!reference_backtrace || !libunwind_usable() || !account_enter())
        return;
    slow_path_call(compare, &(struct charge){site, CALLER()});
    account_leave();
}
