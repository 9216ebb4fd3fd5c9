/* What a program inherits across exec: the recording, and which profilers run.
 *
 * It can't travel in the environment, which is the program's to read, and system() and popen() pass
 * no hook. So a process with something to hand on keeps it beside its socket, as the text of a
 * symbolic link, which appears whole and is read without a descriptor. A new image looks under its
 * own pid, for exec, then under its parent's, for vfork and posix_spawn.
 */
#pragma once

#include "control/request.h"

struct exec_state {
    struct text line;
    struct request request; /* id, dir, selected, running, epoch, and the profilers' tuning */
};

/* Takes over the recording and the parent. False if there is none, or if the settings are new, as
 * under a second "profctl run". */
bool exec_state_receive(struct exec_state *inherited);

/* For a process that began while its parent was idle, and so was handed nothing. */
void exec_state_find_parent(void);

/* Whether the tree began with another process than this one, or its earlier images. */
bool exec_state_is_descendant(void);

/* Call it after each change. It does nothing where the settings alone give the same result. */
void exec_state_publish(void);
void exec_state_withdraw(void);

/* For a program that runs no other, and so hands nothing on: if it isn't its tree's first, nothing
 * is published until the second call. Only a client reads the link then, to find orphans. */
void exec_state_postpone(void);
void exec_state_catch_up(void);

void exec_state_before_exec(bool keeps_agent);
void exec_state_after_failed_exec(void);

/* In the child of a fork: the link is the parent's. */
void exec_state_after_fork(void);
