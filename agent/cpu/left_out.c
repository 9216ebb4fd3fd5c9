/* Stands in for the CPU profiler in a build without gperftools. */

#include "base/backend.h"
#include "cpu/cpu.h"

const struct backend cpu_backend = {
    .name = "cpu",
    .left_out = "this agent was built without gperftools; install libgoogle-perftools-dev, and "
                "build it again",
};

bool cpu_sigaction(const struct sigaction *action, struct sigaction *old)
{
    (void)action, (void)old;
    return false;
}

void cpu_spare_signal(sigset_t *set)
{
    (void)set;
}

void cpu_before_new_thread(void)
{
}

void cpu_tend_control_thread(void)
{
}
