/* Stand-ins for the modules that libagent.a leaves out. */
#include "os/proc.h"
#include "os/threads.h"
#include "profilers/heap/hooks.h"
#include "unwind/libunwind.h"

struct allocator real;

void hooks_route(const struct hot_calls *calls)
{
    (void)calls;
}

bool proc_read_file(const char *path, struct text *text)
{
    (void)path, (void)text;
    return false;
}

bool thread_exists(pid_t tid)
{
    return tid != 0;
}

void *libunwind_open(void)
{
    return NULL;
}

bool libunwind_usable(void)
{
    return false;
}
