/* One thread of another process, stopped with ptrace, and made to call functions.
 *
 * Whatever happens in between, tracee_release() lets it go on as if it had never stopped: with its
 * registers and signal mask, and in the system call that it was waiting in.
 */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

#include "attach/arch.h"
#include "base/memory.h"

struct register_set {
    int kind;
    struct iovec contents;
};

struct tracee {
    pid_t tid;
    int memory; /* /proc/PID/mem, which the caller owns */
    struct user_regs_struct registers;
    struct syscall_state syscall;

    /* From the first call on. */
    bool state_saved;
    uint64_t signal_mask;
    VECTOR(struct register_set) saved;
};

enum stop_result {
    STOP_DONE,
    STOP_MISSED, /* the thread has ended, or stopped for a signal */
    STOP_FAILED, /* reported */
};

/* SIGCHLD must be blocked. */
enum stop_result tracee_stop(struct tracee *tracee, pid_t tid, int memory);

/* Calls a function on the stack below `sp`, while the program's signals wait. */
int tracee_call(struct tracee *tracee, uint64_t function,
                const uint64_t arguments[CALL_ARGUMENTS_MAX], uint64_t sp, uint64_t *result);

void tracee_release(struct tracee *tracee);

/* These move all the bytes, or return false. */
bool memory_read(int memory, uint64_t address, void *bytes, size_t count);
bool memory_write(int memory, uint64_t address, const void *bytes, size_t count);
