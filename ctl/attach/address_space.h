/* The code and memory of a running process, as of one moment. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

struct address_space {
    pid_t pid;
    int memory; /* /proc/PID/mem; after an exec it reads nothing */
    Dwfl *session;
    Dwfl_Module *libc, *loader;
    Dwfl_Module *allocator; /* whichever defines malloc, if that isn't libc */
    bool allocator_in_program;
    const char *agent; /* the path of an agent that is loaded already, or NULL */
};

/* `tid` is any living thread. */
int address_space_open(struct address_space *space, pid_t pid, pid_t tid);
void address_space_close(struct address_space *space);

/* False if the process has ended, or become another program. */
bool address_space_is_current(const struct address_space *space);

/* The address of a function in a module, or 0. */
uint64_t module_function(Dwfl_Module *module, const char *name);
