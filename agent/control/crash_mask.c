#include "control/crash_mask.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "control/dispositions.h"
#include "util/compiler.h"

static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};

/* Bits for the signals that seem blocked: in this thread, and in any, since threads inherit masks.
 */
static _Thread_local unsigned seeming;
static _Atomic unsigned ever_seeming;

/* No program names SIGSTKFLT, so a set has it only if it was filled. That also tells when the
 * return from a handler, or a siglongjmp, has put another mask in place. */
static bool is_filled(const sigset_t *set)
{
    return sigismember(set, SIGSTKFLT);
}

int crash_mask_exchange(mask_setter *next, int how, const sigset_t *set, sigset_t *old)
{
    unsigned before = seeming, after = set && how == SIG_SETMASK ? 0 : before;
    sigset_t real;
    if (set)
        real = *set;
    for (size_t i = 0; set && i < COUNT_OF(faults); i++) {
        if (!sigismember(set, faults[i]))
            continue;
        after &= ~(1U << faults[i]);
        if (how != SIG_UNBLOCK && is_filled(set) && disposition_stands_in(faults[i])) {
            sigdelset(&real, faults[i]);
            after |= 1U << faults[i];
        }
    }
    int result = next(how, set ? &real : NULL, old);
    if (result != 0)
        return result;
    seeming = after;
    if (after & ~ever_seeming)
        ever_seeming |= after;
    for (size_t i = 0; before && old && is_filled(old) && i < COUNT_OF(faults); i++)
        if (before >> faults[i] & 1)
            sigaddset(old, faults[i]);
    return 0;
}

bool crash_mask_defer(int signal, const siginfo_t *info, ucontext_t *context)
{
    if (signal >= 32 || !(ever_seeming >> signal & 1) || !is_filled(&context->uc_sigmask))
        return false;
    sigaddset(&context->uc_sigmask, signal);
    if (info->si_code == SI_TKILL)
        syscall(SYS_tgkill, getpid(), gettid(), signal);
    else
        kill(getpid(), signal);
    return true;
}
