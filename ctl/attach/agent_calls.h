/* The system calls of the stub, of the loader as it opens the agent, and of the agent. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

#include "attach/bpf.h"

struct agent_call {
    const char *name; /* NULL ends the list */
    bool needed;      /* else it may fail, so long as the process lives */
    struct bpf_call call;
};

/* clang-format off */
#define NEEDED(name, ...) {#name, true, {.number = SYS_##name, __VA_ARGS__}}
#define OPTIONAL(name, ...) {#name, false, {.number = SYS_##name, __VA_ARGS__}}
/* clang-format on */

/* An argument that filters commonly test. The others count as unknown. */
#define WITH(position, value) .known = 1 << (position), .arguments[position] = (value)

extern const struct agent_call agent_calls[];
extern const struct agent_call arch_agent_calls[]; /* those that only this processor has */

/* Once a program with capabilities has made one of the first, the agent may make the second. */
extern const struct agent_call id_changing_calls[], id_following_calls[];
