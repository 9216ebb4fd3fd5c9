/* Stand-ins for the modules that libagent.a leaves out. */
#include <dlfcn.h>

#include "os/next.h"
#include "os/proc.h"
#include "os/threads.h"
#include "profilers/backends.h"
#include "profilers/heap/hooks.h"
#include "profilers/heap/mappings.h"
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

void *next_find(struct next_entry *entry)
{
    return dlsym(RTLD_NEXT, entry->name);
}

int backends_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old)
{
    return set(signal, action, old);
}

void mappings_forget(void)
{
}

const char *proc_stat_field(pid_t pid, int number, char *word, size_t size)
{
    (void)pid, (void)number, (void)size;
    word[0] = '\0';
    return word;
}

bool agent_is_attached(void)
{
    return false;
}
