/* Stands in for the callgrind backend in a build without valgrind's headers. */

#include "base/backend.h"
#include "base/next.h"
#include "callgrind/callgrind.h"

const struct backend callgrind_backend = {
    .name = "callgrind",
    .left_out = "this agent was built without valgrind's headers; install valgrind, and build it "
                "again",
};

bool callgrind_under_valgrind(void)
{
    return false;
}

void callgrind_set_apart(bool apart)
{
    (void)apart;
}

int callgrind_sigaction(int signal, const struct sigaction *action, struct sigaction *old)
{
    return NEXT(sigaction)(signal, action, old);
}

sighandler_t callgrind_signal(signal_setter *set, int signal, sighandler_t handler)
{
    return set(signal, handler);
}

void callgrind_before_cancel(void)
{
}

void callgrind_thread_ending(void)
{
}
