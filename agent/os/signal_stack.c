#include "os/signal_stack.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/reserved_signal.h"
#include "os/signal_mask.h"
#include "util/pages.h"

/* In the order of their addresses. The guard is a whole page at any page size. The program's own
 * SA_ONSTACK handlers run on the alternate stack too, hence its size. */
enum { GUARD_BYTES = 64 << 10, ALTERNATE_BYTES = 256 << 10, WORK_BYTES = 64 << 10 };
enum { ALL_BYTES = GUARD_BYTES + ALTERNATE_BYTES + WORK_BYTES };

static _Atomic bool enabled;

/* The agent's alternate stack for this thread, once it has been needed. */
static _Thread_local void *own_stack;

/* What the program believes to be set while the agent's stack is: nothing, or a stack too small for
 * the kernel to deliver a signal on. */
static _Thread_local stack_t replaced;

static char *stacks_of(struct thread_record *thread)
{
    if (thread->stacks || thread->index >= SIGNAL_STACK_THREADS_MAX)
        return thread->stacks;
    char *none = NULL, *mapped = pages_map(ALL_BYTES);
    if (mapped && (mprotect(mapped, GUARD_BYTES, PROT_NONE) != 0 ||
                   !atomic_compare_exchange_strong(&thread->stacks, &none, mapped)))
        pages_unmap(mapped, ALL_BYTES);
    return thread->stacks;
}

static bool prepare(struct thread_record *self, stack_t *stack)
{
    char *stacks = enabled && self ? stacks_of(self) : NULL;
    if (!stacks)
        return false;
    own_stack = stacks + GUARD_BYTES;
    *stack = (stack_t){.ss_sp = own_stack, .ss_size = ALTERNATE_BYTES};
    return true;
}

static bool holds_a_signal(const stack_t *stack)
{
    enum { FRAME_BYTES_ON_OLD_KERNELS = 3584, HANDLER_BYTES = 512 };
    size_t frame = getauxval(AT_MINSIGSTKSZ);
    return stack->ss_size >= (frame ? frame : FRAME_BYTES_ON_OLD_KERNELS) + HANDLER_BYTES;
}

void signal_stack_install(struct thread_record *self)
{
    int saved_errno = errno;
    stack_t current, ours;
    if (enabled && syscall(SYS_sigaltstack, NULL, &current) == 0 && !holds_a_signal(&current) &&
        prepare(self, &ours) && syscall(SYS_sigaltstack, &ours, NULL) == 0)
        replaced = current;
    errno = saved_errno;
}

void signal_stack_install_on_return(struct thread_record *self, ucontext_t *context)
{
    if (context->uc_stack.ss_size == 0)
        prepare(self, &context->uc_stack);
}

void signal_stacks_enable(void)
{
    enabled = true;
    if (thread_registry_add(gettid()))
        signal_stack_install(thread_self());
}

void *signal_work_stack(struct thread_record *self)
{
    char *stacks = stacks_of(self);
    return stacks ? stacks + ALL_BYTES : NULL;
}

int signal_stack_exchange(int (*call)(const stack_t *, stack_t *), const stack_t *wanted,
                          stack_t *old)
{
    int saved_errno = errno;
    stack_t current;
    bool is_ours = own_stack && call(NULL, &current) == 0 && current.ss_sp == own_stack;
    /* The kernel refuses to change a stack that is in use. Alone, this handler's change would have
     * succeeded, and been undone at its return. */
    if (is_ours && (current.ss_flags & SS_ONSTACK))
        wanted = NULL;
    if (call(wanted, old) != 0)
        return -1;
    if (is_ours && old)
        *old = replaced.ss_size ? replaced : (stack_t){.ss_flags = SS_DISABLE};
    if (wanted && enabled)
        signal_stack_install(thread_self());
    errno = saved_errno;
    return 0;
}

/* A handler with SA_NODEFER may leave by longjmp(), which would leave the signal blocked. */
static bool needs_protection(const struct sigaction *action)
{
    return enabled && (action->sa_flags & (SA_ONSTACK | SA_NODEFER)) == SA_ONSTACK;
}

const struct sigaction *signal_stack_protect_handler(const struct sigaction *action,
                                                     struct sigaction *copy)
{
    if (!action || !needs_protection(action))
        return action;
    *copy = *action;
    reserved_signal_put(&copy->sa_mask, true);
    return copy;
}

void signal_stack_hide_protection(struct sigaction *action)
{
    if (needs_protection(action))
        reserved_signal_put(&action->sa_mask, false);
}

/* If glibc's other signal is blocked too, a raw system call has blocked them all on purpose. */
void signal_stack_end_protection(const sigset_t *blocked)
{
    if (!enabled || !sigismember(blocked, RESERVED_SIGNAL) ||
        sigismember(blocked, RESERVED_SIGNAL - 1))
        return;
    sigset_t only = {0};
    reserved_signal_put(&only, true);
    signal_mask(SIG_UNBLOCK, &only, NULL);
}
