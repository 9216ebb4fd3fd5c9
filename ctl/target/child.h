/* Running a child in the foreground: the client forwards signals to it, and exits as it does. */
#pragma once

#include <signal.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    sigset_t relayed, mask_before;
    struct sigaction sigchld_before;
};

/* Forks, and calls `exec_child` in the child, which execs or else returns an exit status. Returns 0
 * once the exec has happened, or that status. */
int child_start(struct child *child, int (*exec_child)(void *context), void *context);

/* Reports a failed exec, and returns the status that a shell would give. */
int child_cannot_run(const char *name, int error);

/* Relays signals until the child ends, and returns its wait status. */
int child_wait(struct child *child);

/* Lets signals reach the client again, in place of child_wait(). */
void child_release(struct child *child);

/* Returns the exit status in a wait status, or ends the client by the signal in it. */
int child_pass_on(int wait_status);
