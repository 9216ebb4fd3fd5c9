/* The flags by which the user chose what to read, written out again as a shell would take them. */
#pragma once

#include "cmd/command.h"

/* Those that the named command takes too, or all if it is NULL; never --metric. Each follows a
 * blank: " --phase load --per 1000". Interned. */
const char *typed_flags(const char *command) NEVER_NULL;
