#include "os/sleep_restart.h"

/* Only the kernel can restore all of this architecture's vector state. */
bool sleep_can_restart(const ucontext_t *context)
{
    (void)context;
    return false;
}

void sleep_restart(const ucontext_t *context)
{
    (void)context;
    __builtin_trap();
}

/* The result has replaced the call's first argument. */
bool sleep_can_repeat(const ucontext_t *context)
{
    (void)context;
    return false;
}

void sleep_repeat(ucontext_t *context)
{
    (void)context;
}
