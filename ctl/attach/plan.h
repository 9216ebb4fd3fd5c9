/* What an attach tells the agent: where its socket and its recording go. The process's environment
 * was fixed long ago, and its current folder is often /, so both come from profctl's. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "late.h"

struct attach_plan {
    const char *agent;
    bool force; /* skip the check of seccomp filters */
    struct late_request request;
    int folder; /* for a container: the one folder of the host's that it gets; else -1 */
};

/* Fills in the request for a process and its descendants. `folder` is the user's choice of a
 * recording, or NULL. */
int plan_choose_folders(struct attach_plan *plan, pid_t pid, const char *folder);

/* Adapts a copy of the plan to a process in a container, and makes that a subfolder of the
 * recording. The caller closes plan->folder. */
int plan_for_container(struct attach_plan *plan, pid_t pid);

/* Names the process's parent in the request, if that writes to the same recording. A child that
 * exits then has its costs in its parent's next phase. */
void plan_name_parent(struct late_request *request, pid_t pid);

/* Removes a container's subfolder, if it is still empty, after an attach that failed. */
void plan_abandon(const struct attach_plan *plan);

/* Lets a process of another user write to the recording, through a subfolder of its own. */
int plan_admit_user(const struct attach_plan *plan, pid_t pid);
