/* Whether the program has ever had a signal handler. One that hasn't need not expect EINTR. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* For the hooks, before they set a disposition. */
void program_handlers_note(sighandler_t handler);

/* Also asks the kernel, for those that no hook saw. Safe in a signal handler. */
bool program_has_had_handlers(void);
