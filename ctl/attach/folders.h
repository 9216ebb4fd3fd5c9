/* Where an attached process keeps its socket and its recording. Its environment was fixed long
 * ago, and its current folder is often /, so both come from profctl's. */
#pragma once

#include <sys/types.h>

#include "late.h"

/* `folder` is the user's choice of a recording, or NULL. */
int folders_choose(struct late_request *request, pid_t pid, const char *folder);

/* Lets a process of another user write to the recording, through a subfolder of its own. */
int folders_prepare(const struct late_request *request, pid_t pid);
