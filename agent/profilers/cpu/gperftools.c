#include "profilers/cpu/gperftools.h"

#include <dlfcn.h>
#include <gperftools/profiler.h>
#include <signal.h>
#include <stdlib.h>

#include "os/library.h"
#include "unwind/libunwind.h"
#include "util/self.h"

static __typeof__(&ProfilerGetStackTrace) get_stack_trace;

static const char *variable_that_starts_it(void)
{
    static const char *const variables[] = {"CPUPROFILE", "CPUPROFILE_REALTIME",
                                            "CPUPROFILE_TIMER_SIGNAL",
                                            "CPUPROFILE_PER_THREAD_TIMERS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return variables[i];
    return NULL;
}

/* libunwind has to be made safe before libprofiler's constructors can call it. Those also install a
 * handler for SIGPROF, which is the program's. */
static void *open_library(void)
{
    struct sigaction programs;
    sigaction(SIGPROF, NULL, &programs);
    void *library = libunwind_open() ? library_open("libprofiler.so.0") : NULL;
    sigaction(SIGPROF, &programs, NULL);
    return library;
}

/* A build that follows frame pointers gets lost in the C library, which has none, and so misses the
 * outermost frame. This first walk also sets up caches, which is no work for a signal handler. */
NO_INLINE static bool reads_unwind_tables(void)
{
    uintptr_t ours[QUEUED_DEPTH_MAX];
    void *theirs[QUEUED_DEPTH_MAX];
    struct registers registers = registers_of_caller(CALLER());
    struct backtrace expected = unwind(&registers, NULL, ours, COUNT_OF(ours));
    size_t depth = get_stack_trace(theirs, COUNT_OF(theirs), 0, NULL);
    return depth + 1 >= expected.depth;
}

bool gperftools_load(struct failure *failure)
{
    const char *variable = variable_that_starts_it();
    if (variable)
        return fail_with(failure, "%s would make gperftools profile by itself", variable);
    void *library = open_library();
    get_stack_trace = library ? dlsym(library, "ProfilerGetStackTrace") : NULL;
    if (!get_stack_trace)
        return fail_with(failure, "cannot load gperftools (%s); install libgoogle-perftools4",
                         dlerror());
    return reads_unwind_tables() ||
           fail_with(failure, "this build of gperftools needs frame pointers");
}

struct backtrace gperftools_walk(const ucontext_t *context, uintptr_t pc,
                                 uintptr_t buffer[WALKER_BUFFER_SIZE])
{
    if (!libunwind_usable())
        return (struct backtrace){0};
    errno = 0; /* libunwind retries for as long as it finds EINTR there */
    self_enter();
    libunwind_assume_blocked(true);
    size_t count = get_stack_trace((void **)buffer, WALKER_BUFFER_SIZE, 0, context);
    libunwind_assume_blocked(false);
    self_leave();

    for (size_t first = 0; first < count && first <= WALKER_HANDLER_FRAMES; first++) {
        if (buffer[first] != pc)
            continue;
        buffer[first]++;
        bool truncated = count - first > QUEUED_DEPTH_MAX;
        return (struct backtrace){.addresses = buffer + first,
                                  .depth = truncated ? QUEUED_DEPTH_MAX : count - first,
                                  .truncated = truncated};
    }
    return (struct backtrace){0};
}
