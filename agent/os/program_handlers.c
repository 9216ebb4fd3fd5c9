#include "os/program_handlers.h"

#include <stdint.h>

#include "os/modules.h"

static _Atomic bool has_had;

void program_handlers_note(sighandler_t handler)
{
    if (handler != SIG_DFL && handler != SIG_IGN)
        has_had = true;
}

/* sigaction() refuses glibc's own two signals, which are none of the program's. */
bool program_has_had_handlers(void)
{
    struct sigaction action;
    for (int number = 1; number < NSIG && !has_had; number++)
        if (sigaction(number, NULL, &action) == 0 &&
            !modules_is_agent((uintptr_t)action.sa_handler))
            program_handlers_note(action.sa_handler);
    return has_had;
}
