#include "profilers/backends.h"

#include "os/signal_stack.h"

#define DECLARE(name) extern const struct backend name##_backend;
BACKENDS(DECLARE)

#define ADDRESS(name) &name##_backend,
const struct backend *const backends[BACKEND_COUNT + 1] = {BACKENDS(ADDRESS)};

static bool (*_Atomic wake_control_thread)(void);
static _Atomic uint64_t tick_requests;
static futex_function *_Atomic futex_wrapper;

void backends_request_tick(void)
{
    bool (*wake)(void) = wake_control_thread;
    tick_requests++;
    if (wake)
        wake();
}

uint64_t backends_tick_requests(void)
{
    return tick_requests;
}

void backends_on_tick_request(bool (*wake)(void))
{
    wake_control_thread = wake;
}

futex_function *backends_futex_wrapper(void)
{
    return futex_wrapper;
}

void backends_wrap_futex(futex_function *wrapper)
{
    futex_wrapper = wrapper;
}

int backends_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old)
{
    const struct backend *wrapper = BACKEND_WITH(wrap_sigaction);
    struct sigaction copy;
    action = signal_stack_protect_handler(action, &copy);
    int result =
        wrapper ? wrapper->wrap_sigaction(set, signal, action, old) : set(signal, action, old);
    if (result == 0 && old)
        signal_stack_hide_protection(old);
    return result;
}

sighandler_t backends_signal(signal_setter *set, int signal, sighandler_t handler)
{
    const struct backend *wrapper = BACKEND_WITH(wrap_signal);
    return wrapper ? wrapper->wrap_signal(set, signal, handler) : set(signal, handler);
}
