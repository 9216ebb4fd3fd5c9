#pragma once

#include "base/memory.h"

/* The text as one word of a shell command that is shown to the user. Interned and printable. */
const char *shell_quote(const char *text) NEVER_NULL;
