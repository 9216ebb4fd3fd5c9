#include "attach/tracee.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attach/preflight.h"
#include "target/connection.h"
#include "target/process.h"

enum { TIMEOUT_SECONDS = 5, REGISTER_SET_MAX = 1 << 16, SYSCALL_STOP = SIGTRAP | 0x80 };

/* glibc signals every thread with these, for cancellation and for setuid, and waits for it. */
enum { SIGNAL_CANCEL = 32, SIGNAL_SETXID = 33 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

bool memory_read(int memory, uint64_t address, void *bytes, size_t count)
{
    return pread(memory, bytes, count, (off_t)address) == (ssize_t)count;
}

bool memory_write(int memory, uint64_t address, const void *bytes, size_t count)
{
    return pwrite(memory, bytes, count, (off_t)address) == (ssize_t)count;
}

static bool transfer(int request, pid_t tid, struct user_regs_struct *registers)
{
    struct iovec vector = {registers, sizeof(*registers)};
    return ptrace(request, tid, (long)NT_PRSTATUS, &vector) == 0;
}

enum event { EVENT_STOPPED, EVENT_ENDED, EVENT_TIMED_OUT };

static enum event await_stop(pid_t tid, int *status)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pid_t changed;
    while ((changed = waitpid(tid, status, __WALL | WNOHANG)) == 0)
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_sec = TIMEOUT_SECONDS}) < 0 &&
            errno == EAGAIN)
            return EVENT_TIMED_OUT;
    return changed == tid && WIFSTOPPED(*status) ? EVENT_STOPPED : EVENT_ENDED;
}

/* The signal that the thread was about to receive, or 0 for any other kind of stop. */
static int signal_held_back(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

static struct syscall_state syscall_in_proc(pid_t tid)
{
    struct syscall_state state = {0};
    AUTO_CLOSE FILE *file = process_open(tid, "syscall");
    /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
    if (!file || fscanf(file, "%ld %" SCNx64 " %" SCNx64 " %*x %*x %*x %*x %*x %" SCNx64,
                        &state.number, &state.arguments[0], &state.arguments[1], &state.pc) != 4)
        state.number = NO_SYSCALL;
    return state;
}

static void detach(struct tracee *tracee, int signal_number)
{
    transfer(PTRACE_SETREGSET, tracee->tid, &tracee->registers);
    ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)signal_number);
}

enum stop_result tracee_stop(struct tracee *tracee, pid_t tid, int memory)
{
    *tracee = (struct tracee){.tid = tid, .memory = memory};
    struct syscall_state before = syscall_in_proc(tid);
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return explain_access_error(tid, errno) ? STOP_FAILED : STOP_MISSED;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    int status;
    enum event event = await_stop(tid, &status);
    if (event == EVENT_TIMED_OUT) {
        /* PTRACE_DETACH needs a stopped thread, so this one is released when the tracer exits. */
        fail("thread %d is held up in the kernel; try again later", tid);
        return STOP_FAILED;
    }
    if (event == EVENT_ENDED || !transfer(PTRACE_GETREGSET, tid, &tracee->registers))
        return STOP_MISSED;

    tracee->syscall = arch_syscall(&tracee->registers, &before);
    /* An interrupted close has released its descriptor all the same. */
    if (tracee->syscall.interrupted && tracee->syscall.number != SYS_close)
        arch_repeat_syscall(&tracee->registers, &tracee->syscall);
    if (status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) == SIGTRAP)
        return STOP_DONE;
    detach(tracee, signal_held_back(status));
    return STOP_MISSED;
}

static int save_state(struct tracee *tracee)
{
    for (const int *kind = arch_register_sets; *kind; kind++) {
        struct iovec contents = {xcalloc(1, REGISTER_SET_MAX), REGISTER_SET_MAX};
        if (ptrace(PTRACE_GETREGSET, tracee->tid, (long)*kind, &contents) == 0)
            VECTOR_PUSH(tracee->saved, (struct register_set){*kind, contents});
        else
            free(contents.iov_base);
    }
    /* A call ends in a fault. Were SIGSEGV blocked then, the kernel would reset its handler. */
    uint64_t mask = ~(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGNAL_CANCEL) | SIGNAL_BIT(SIGNAL_SETXID));
    if (tracee->saved.count == 0 ||
        ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &tracee->signal_mask) != 0 ||
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask) != 0)
        return fail("cannot save the state of thread %d: %s", tracee->tid, strerror(errno));
    tracee->state_saved = true;
    return 0;
}

static bool is_fault(pid_t tid, int signal_number)
{
    siginfo_t signal;
    return (signal_number == SIGSEGV || signal_number == SIGBUS || signal_number == SIGILL ||
            signal_number == SIGSYS) &&
           ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) == 0 && signal.si_code > 0;
}

/* Leaves the thread stopped, unless it has ended. */
static int run_to_return(struct tracee *tracee, struct user_regs_struct *registers)
{
    pid_t tid = tracee->tid;
    int status, signal_number = 0;
    do {
        ptrace(PTRACE_CONT, tid, NULL, (long)signal_number);
        enum event event = await_stop(tid, &status);
        if (event == EVENT_ENDED)
            return fail("thread %d ended during the attach", tid);
        if (event == EVENT_TIMED_OUT) {
            ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
            await_stop(tid, &status);
            return fail("thread %d waited for a lock that another thread keeps; try again", tid);
        }
        unsigned long created;
        if (status >> 16 == PTRACE_EVENT_CLONE &&
            ptrace(PTRACE_GETEVENTMSG, tid, NULL, &created) == 0)
            tracee->new_thread = (pid_t)created;
        signal_number = signal_held_back(status);
    } while (!is_fault(tid, signal_number));

    if (!transfer(PTRACE_GETREGSET, tid, registers) || arch_pc(registers) != 0)
        return fail("a call in thread %d was cut short: %s", tid, strsignal(signal_number));
    return 0;
}

int tracee_call(struct tracee *tracee, uint64_t function,
                const uint64_t arguments[CALL_ARGUMENTS_MAX], uint64_t sp, uint64_t *result)
{
    if (!tracee->state_saved && save_state(tracee) != 0)
        return -1;
    struct user_regs_struct registers = tracee->registers;
    arch_prepare_call(&registers, function, arguments, sp);
    if (!memory_write(tracee->memory, arch_sp(&registers), &(uint64_t){0}, sizeof(uint64_t)) ||
        !transfer(PTRACE_SETREGSET, tracee->tid, &registers))
        return fail("cannot make a call in thread %d: %s", tracee->tid, strerror(errno));
    if (run_to_return(tracee, &registers) != 0)
        return -1;
    *result = arch_result(&registers);
    return 0;
}

void tracee_restore(struct tracee *tracee)
{
    for (size_t i = 0; i < tracee->saved.count; i++) {
        struct register_set *set = &tracee->saved.items[i];
        ptrace(PTRACE_SETREGSET, tracee->tid, (long)set->kind, &set->contents);
        free(set->contents.iov_base);
    }
    free(tracee->saved.items);
    if (tracee->state_saved)
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(uint64_t), &tracee->signal_mask);
    tracee->saved = (__typeof__(tracee->saved)){0};
    tracee->state_saved = false;
    transfer(PTRACE_SETREGSET, tracee->tid, &tracee->registers);
}

void tracee_release(struct tracee *tracee)
{
    tracee_restore(tracee);
    detach(tracee, 0);
}

void tracee_follow_threads(struct tracee *tracee)
{
    ptrace(PTRACE_SETOPTIONS, tracee->tid, NULL, (long)PTRACE_O_TRACECLONE);
}

bool tracee_take_new_thread(struct tracee *thread, const struct tracee *creator)
{
    *thread = (struct tracee){.tid = creator->new_thread, .memory = creator->memory};
    return thread->tid && await_stop(thread->tid, &(int){0}) == EVENT_STOPPED &&
           ptrace(PTRACE_SETOPTIONS, thread->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) == 0;
}

/* The kernel stops it both as a call begins and as it ends. */
static bool run_to_syscall_stop(pid_t tid, double deadline)
{
    int status = 0;
    do {
        ptrace(PTRACE_SYSCALL, tid, NULL, (long)signal_held_back(status));
        enum event event;
        while ((event = await_stop(tid, &status)) == EVENT_TIMED_OUT &&
               monotonic_seconds() < deadline)
            continue;
        if (event != EVENT_STOPPED || monotonic_seconds() > deadline)
            return false;
    } while (WSTOPSIG(status) != SYSCALL_STOP);
    return true;
}

bool tracee_run_syscall(struct tracee *tracee, double deadline)
{
    if (!run_to_syscall_stop(tracee->tid, deadline))
        return false;
    tracee->syscall = syscall_in_proc(tracee->tid);
    return run_to_syscall_stop(tracee->tid, deadline) &&
           transfer(PTRACE_GETREGSET, tracee->tid, &tracee->registers);
}

/* At a system call's stop, aarch64 shows a flag in place of a register. */
bool tracee_leave_syscall(struct tracee *tracee)
{
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
    return await_stop(tracee->tid, &(int){0}) == EVENT_STOPPED &&
           transfer(PTRACE_GETREGSET, tracee->tid, &tracee->registers);
}
