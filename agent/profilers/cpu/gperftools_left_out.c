/* Stands in for gperftools.c in a build without gperftools. */
#include "profilers/cpu/gperftools.h"

bool gperftools_load(struct failure *failure)
{
    return fail_with(failure, "this agent was built without gperftools; install "
                              "libgoogle-perftools-dev, and build it again");
}

struct backtrace gperftools_walk(const ucontext_t *context, uintptr_t pc,
                                 uintptr_t buffer[WALKER_BUFFER_SIZE])
{
    (void)context, (void)pc;
    return (struct backtrace){.addresses = buffer};
}
