#include "profilers/cpu/walker.h"

#include <dlfcn.h>
#include <errno.h>
#include <gperftools/profiler.h>
#include <stdlib.h>

#include "os/library.h"
#include "profilers/cpu/context.h"
#include "unwind/libunwind.h"
#include "util/compiler.h"

static __typeof__(&ProfilerGetStackTrace) get_stack_trace;
static _Thread_local bool loading;

bool walker_probe(struct failure *why_not)
{
    static const char *const variables[] = {"CPUPROFILE", "CPUPROFILE_REALTIME",
                                            "CPUPROFILE_TIMER_SIGNAL",
                                            "CPUPROFILE_PER_THREAD_TIMERS"};
    for (size_t i = 0; !get_stack_trace && i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return fail_with(why_not, "%s would make gperftools profile by itself; unset it",
                             variables[i]);
    return true;
}

bool walker_load(struct failure *failure)
{
    loading = true;
    /* libunwind has to be made safe before libprofiler's constructors can call it. */
    void *library = libunwind_open() ? library_open("libprofiler.so.0") : NULL;
    loading = false;
    void *function = library ? dlsym(library, "ProfilerGetStackTrace") : NULL;
    if (!function)
        return fail_with(failure, "cannot load gperftools: %s; install libgoogle-perftools4",
                         dlerror());
    get_stack_trace = function;
    /* Its first walk binds symbols and sets up caches, which is no work for a signal handler. */
    void *frames[WALK_HANDLER_FRAMES];
    if (libunwind_usable())
        get_stack_trace(frames, COUNT_OF(frames), 0, NULL);
    return true;
}

bool walker_is_loading(void)
{
    return loading;
}

void walker_walk(struct walk *walk, void *context)
{
    errno = 0; /* libunwind retries for as long as it finds EINTR there */
    libunwind_assume_blocked(true);
    size_t count =
        libunwind_usable() ? get_stack_trace(walk->space, COUNT_OF(walk->space), 0, context) : 0;
    libunwind_assume_blocked(false);

    /* The handler's own frames come first. */
    void *pc = (void *)context_pc(context);
    size_t first = 0;
    while (first < count && first < WALK_HANDLER_FRAMES && walk->space[first] != pc)
        first++;
    bool found = first < count && walk->space[first] == pc;
    walk->frames = walk->space + (found ? first : 0);
    walk->frames[0] = pc;
    walk->depth = found ? count - first : 1;
    walk->truncated = !found || walk->depth > WALK_DEPTH_MAX;
    if (walk->depth > WALK_DEPTH_MAX)
        walk->depth = WALK_DEPTH_MAX;
}
