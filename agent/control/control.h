/* What the calls of profctl.h, and an attach, may ask of the agent's spine. */
#pragma once

#include <stdbool.h>

#include "base/text.h"

/* Runs one request line, without its newline, on the calling thread, and returns its "ok". The
 * reply, if wanted, is appended as a line of JSON. Keeps errno. Not for signal handlers. */
bool control_request(const char *line, struct text *reply);

/* Whether the agent came by dlopen, and so stands in front of nothing. */
bool control_loaded_late(void);
