/* Looking at a sleeping thread without waking it.
 *
 * /proc gives its system call, stack pointer and program counter, and a copy of its stack. Those
 * files are closed to a process that has changed its user, but descriptors from before stay good.
 * Call these under the command lock.
 */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "profilers/wall/reasons.h"

enum sleeper_state { SLEEPER_AWAKE, SLEEPER_ASLEEP, SLEEPER_HIDDEN };

struct sleeper {
    struct system_call call;
    uintptr_t sp, pc;
};

/* With a slot, the file stays open in it for the next call. */
enum sleeper_state sleeper_read(pid_t tid, int *slot, struct sleeper *sleeper);

/* Returns a node of the stack table, or NODE_NONE. It is good only if the thread has not run since
 * sleeper_read(). */
uint32_t sleeper_stack(const struct sleeper *sleeper);

/* After sleeper_open_memory(). False if the memory is gone. */
bool sleeper_read_memory(uintptr_t address, void *bytes, size_t size);

/* Opens and closes what those two read. */
void sleeper_open_memory(void);
void sleeper_close_memory(void);
