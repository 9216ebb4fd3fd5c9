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

    pid_t new_thread; /* after tracee_follow_threads(): the last that a call created */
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

/* Undoes the calls, and leaves the thread stopped with tracee->registers. */
void tracee_restore(struct tracee *tracee);
void tracee_release(struct tracee *tracee);

/* Makes the threads that calls create from now on begin stopped, and traced. */
void tracee_follow_threads(struct tracee *tracee);
bool tracee_take_new_thread(struct tracee *thread, const struct tracee *creator);

/* Lets such a thread run to the end of its next system call, and fills in `syscall` and
 * `registers`. False if it has ended, or at the deadline, a time of monotonic_seconds(). */
bool tracee_run_syscall(struct tracee *tracee, double deadline);

/* Moves it from there to a stop at which it can make calls. */
bool tracee_leave_syscall(struct tracee *tracee);

/* These move all the bytes, or return false. */
bool memory_read(int memory, uint64_t address, void *bytes, size_t count);
bool memory_write(int memory, uint64_t address, const void *bytes, size_t count);
