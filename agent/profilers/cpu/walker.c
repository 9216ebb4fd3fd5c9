#include "profilers/cpu/walker.h"

#include <strings.h>

#include "profilers/cpu/gperftools.h"
#include "protocol.h"
#include "util/settings.h"

static bool uses_gperftools;
static struct failure problem;

void walker_load(void)
{
    const char *name = setting(ENV_CPU_WALKER);
    struct failure why;
    if (!name || strcasecmp(name, "builtin") == 0)
        return;
    if (strcasecmp(name, "gperftools") == 0)
        uses_gperftools = gperftools_load(&why);
    else
        fail_with(&why, ENV_CPU_WALKER " must be builtin or gperftools, not \"%.32s\"", name);
    if (!uses_gperftools)
        fail_with(&problem, "The built-in unwinder took the CPU stacks: %s.", why.message);
}

const char *walker_name(void)
{
    return uses_gperftools ? "gperftools" : "builtin";
}

const char *walker_problem(void)
{
    return problem.message[0] ? problem.message : NULL;
}

struct backtrace walker_walk(const ucontext_t *context, uintptr_t buffer[WALKER_BUFFER_SIZE])
{
    struct registers registers = registers_of_context(context);
    struct backtrace stack = {0};
    if (uses_gperftools)
        stack = gperftools_walk(context, registers.pc, buffer);
    return stack.depth ? stack : unwind(&registers, NULL, buffer, QUEUED_DEPTH_MAX);
}
