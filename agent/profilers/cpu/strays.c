#include "profilers/cpu/strays.h"

#include "os/process.h"
#include "profilers/cpu/context.h"
#include "profilers/cpu/cpu.h"
#include "profilers/cpu/mask.h"
#include "profilers/cpu/timer.h"
#include "util/self.h"

static _Atomic bool has_threads;

static void send_decoy(void)
{
    if (gettid() == getpid())
        sigqueue(getpid(), SIGPROF, (union sigval){.sival_ptr = (void *)&has_threads});
}

bool strays_is_decoy(const siginfo_t *info)
{
    return info->si_code == SI_QUEUE && info->si_value.sival_ptr == &has_threads;
}

void strays_notice(const void *context)
{
    if (context_call_was_interrupted(context))
        send_decoy();
}

void cpu_before_new_thread(void)
{
    if (self_busy() || atomic_exchange(&has_threads, true) || !timer_running() ||
        !process_is_current())
        return;
    int saved_errno = errno;
    if (mask_await_control_thread(true))
        timer_while_running(send_decoy);
    errno = saved_errno;
}

void strays_after_fork(void)
{
    has_threads = false;
}
