/* The code and memory of a running process, as of one moment. */
#pragma once

#include <elfutils/libdwfl.h>
#include <stdbool.h>

struct address_space {
    pid_t pid, tid;
    int memory; /* /proc/PID/mem; after an exec it reads nothing */
    Dwfl *session;
    Dwfl_Module *libc, *loader;
    Dwfl_Module *libpthread, *libdl; /* parts of libc that had files of their own before 2.34 */
    bool has_musl;
    Dwfl_Module *allocator; /* whichever defines malloc, if that isn't libc */
    bool allocator_in_program;
    const char *agent; /* the path of an agent that is loaded already, or NULL */
};

/* `tid` is any living thread. */
int address_space_open(struct address_space *space, pid_t pid, pid_t tid);
void address_space_close(struct address_space *space);

/* False if the process has ended, or become another program. */
bool address_space_is_current(const struct address_space *space);

/* Whether a module is the C library, or one of its parts. */
bool address_space_is_libc(const struct address_space *space, const Dwfl_Module *module);

/* The address of a function of the C library, or 0. */
uint64_t address_space_function(const struct address_space *space, const char *name);
