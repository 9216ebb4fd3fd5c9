/* The flags with which "run" and "attach" have functions inside the program patched. */
#pragma once

#include "cmd/command.h"

extern const struct flag patch_flags[];

/* Returns STATUS_OK, or STATUS_USAGE with a message. */
int patch_flags_check(const struct call *call);

bool patch_flags_have_pool(void);

/* Hands them on in the environment. `program` is the name of what will be launched. Returns whether
 * that has to have the functions itself, not being known to run another program. */
bool patch_flags_export(const char *program);

/* The same as a request, which the caller frees; or NULL if none was given. */
char *patch_flags_request(void);
