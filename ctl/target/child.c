#include "target/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "target/program.h"

enum { STATUS_SIGNAL_BASE = 128 };

static void hold_signals(struct child *child)
{
    /* Job control stops and continues the whole process group, the client with it. */
    static const int job_control[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigfillset(&child->relayed);
    for (size_t i = 0; i < COUNT_OF(job_control); i++)
        sigdelset(&child->relayed, job_control[i]);
    sigprocmask(SIG_BLOCK, &child->relayed, &child->mask_before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->sigchld_before);
}

int child_start(struct child *child, int (*exec_child)(void *context), void *context)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0) {
        fail("cannot make a pipe: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    fflush(NULL);
    hold_signals(child);
    unsigned char status = 0;
    child->pid = fork();
    if (child->pid == 0) {
        sigaction(SIGCHLD, &child->sigchld_before, NULL);
        child_release(child);
        status = exec_child(context);
        _exit(write(failure[1], &status, 1) == 1 ? status : EXIT_FAILURE);
    }
    if (child->pid < 0) {
        fail("cannot start a process: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    close(failure[1]);
    if (read(failure[0], &status, 1) == 1)
        waitpid(child->pid, NULL, 0);
    close(failure[0]);
    if (status != 0)
        child_release(child);
    return status;
}

int child_cannot_run(const char *name, int error)
{
    fail("cannot run %s: %s", name,
         error == ENOENT ? "it, or the interpreter that it names, is missing" : strerror(error));
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_EXECUTE;
}

static bool meant_for_child(const struct child *child, const siginfo_t *signal)
{
    /* A terminal signals the whole group, so the child has its own copy; but it tells only the
     * session's leader of a hang-up. */
    if (signal->si_code > 0)
        return signal->si_signo == SIGHUP && getsid(0) == getpid();
    return signal->si_pid != child->pid && signal->si_pid != getpid();
}

int child_wait(struct child *child)
{
    int status = 0;
    while (waitpid(child->pid, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(&child->relayed, &signal) < 0 || !meant_for_child(child, &signal))
            continue;
        if (signal.si_code == SI_QUEUE)
            sigqueue(child->pid, signal.si_signo, signal.si_value);
        else
            kill(child->pid, signal.si_signo);
    }
    /* The signal that ended the child may be pending here too. Drop it, since the client still has
     * to finish the recording. */
    while (sigtimedwait(&child->relayed, NULL, &(struct timespec){0}) > 0)
        continue;
    sigset_t mask = child->mask_before;
    sigaddset(&mask, SIGPIPE);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return status;
}

void child_release(struct child *child)
{
    sigprocmask(SIG_SETMASK, &child->mask_before, NULL);
}

int child_pass_on(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    fflush(NULL);
    prctl(PR_SET_DUMPABLE, 0); /* the client's core would overwrite the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return STATUS_SIGNAL_BASE + number;
}
