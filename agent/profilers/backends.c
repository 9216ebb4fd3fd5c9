#include "profilers/backends.h"

#define DECLARE(name) extern const struct backend name##_backend;
BACKENDS(DECLARE)

#define ADDRESS(name) &name##_backend,
const struct backend *const backends[BACKEND_COUNT + 1] = {BACKENDS(ADDRESS)};

int backends_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old)
{
    const struct backend *wrapper = BACKEND_WITH(wrap_sigaction);
    return wrapper ? wrapper->wrap_sigaction(set, signal, action, old) : set(signal, action, old);
}

sighandler_t backends_signal(signal_setter *set, int signal, sighandler_t handler)
{
    const struct backend *wrapper = BACKEND_WITH(wrap_signal);
    return wrapper ? wrapper->wrap_signal(set, signal, handler) : set(signal, handler);
}
