/* Tells the registry and the profilers when each of the program's threads begins and ends. */
#include <pthread.h>

#include "control/forks.h"
#include "os/idleness.h"
#include "os/next.h"
#include "os/signal_stack.h"
#include "profilers/backends.h"
#include "util/self.h"

static pthread_key_t end_key;
static _Atomic bool has_end_key;

static void on_thread_end(void *record)
{
    NOTIFY_BACKENDS(thread_ending);
    thread_announce_end(record);
}

__attribute__((constructor)) static void make_end_key(void)
{
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0;
}

/* Ends in a tail call, so that the thread's stacks hold no frame of the agent's. */
static void *begin_thread(void *pointer)
{
    struct thread_record *reserved = pointer;
    thread_routine *routine = reserved->routine;
    void *argument = reserved->argument;
    NOTIFY_BACKENDS(after_new_thread, reserved->index, true);
    self_enter();
    struct thread_record *self = thread_announce(reserved);
    signal_stack_install(self);
    pthread_setspecific(end_key, self);
    self_leave();
    NOTIFY_BACKENDS(thread_started);
    if (idleness_is_paused())
        backends_request_tick();
    return routine(argument);
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          thread_routine *routine, void *argument)
{
    forks_catch_up();
    struct thread_record *reserved = has_end_key ? thread_reserve(routine, argument) : NULL;
    if (!reserved)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    NOTIFY_BACKENDS(before_new_thread, reserved->index, attributes);
    int error = NEXT(pthread_create)(thread, attributes, begin_thread, reserved);
    if (error) {
        NOTIFY_BACKENDS(after_new_thread, reserved->index, false);
        thread_cancel_reservation(reserved);
    }
    return error;
}

EXPORT int pthread_cancel(pthread_t thread)
{
    NOTIFY_BACKENDS(before_cancel);
    return NEXT(pthread_cancel)(thread);
}

EXPORT int sigaltstack(const stack_t *restrict wanted, stack_t *restrict old)
{
    return signal_stack_exchange(NEXT(sigaltstack), wanted, old);
}
