/* --work, of the commands that dump. */
#pragma once

#include "cmd/command.h"

extern const struct flag work_flags[];

/* Adds it to a dump request, if it was given. */
void request_add_work(char **request);
