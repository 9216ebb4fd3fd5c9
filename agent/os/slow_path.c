#include "os/slow_path.h"

#include <signal.h>
#include <stdint.h>

#include "os/signal_mask.h"
#include "util/own_stack.h"
#include "util/self.h"

#define BIT(signal) ((uint64_t)1 << ((signal)-1))

/* The kernel's masks, since a sigset_t would take 128 bytes of the program's stack. */
static const uint64_t all_but_faults =
    ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS));
static _Thread_local uint64_t program_mask;

static _Thread_local unsigned depth;
static _Thread_local void *free_stack;

ALWAYS_INLINE void enter(void)
{
    if (depth == 0)
        signal_mask_raw(SIG_BLOCK, &all_but_faults, &program_mask);
    depth++;
    self_enter();
}

void slow_path_enter(void)
{
    enter();
}

void slow_path_leave(void)
{
    self_leave();
    if (--depth == 0)
        signal_mask_raw(SIG_SETMASK, &program_mask, NULL);
}

void slow_path_call(void (*function)(void *argument), void *argument)
{
    enter();
    void *stack = free_stack;
    free_stack = NULL;
    if (stack)
        own_stack_call(stack, function, argument);
    else
        function(argument);
    free_stack = stack;
    slow_path_leave();
}

void slow_path_set_stack(void *top)
{
    free_stack = top;
}
