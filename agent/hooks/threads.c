/* Tells the profilers when each of the program's threads begins and ends. */
#include <pthread.h>
#include <stdatomic.h>

#include "os/next.h"
#include "profilers/backends.h"
#include "util/self.h"

enum { STARTING_MAX = 256 };

typedef void *thread_routine(void *argument);

/* Carries a routine to its new thread, without malloc. If all are in use, the timeline finds the
 * thread at its next reading. */
static struct launch {
    thread_routine *_Atomic routine;
    void *argument;
} launches[STARTING_MAX];

static pthread_key_t end_key;
static _Atomic bool has_end_key;

static void on_thread_end(void *unused)
{
    (void)unused;
    NOTIFY_BACKENDS(thread_ending);
}

__attribute__((constructor)) static void make_end_key(void)
{
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0;
}

/* Ends in a tail call, so that the thread's stacks hold no frame of the agent's. */
static void *begin_thread(void *pointer)
{
    struct launch *launch = pointer;
    void *argument = launch->argument;
    thread_routine *routine = atomic_exchange(&launch->routine, NULL);
    self_enter();
    pthread_setspecific(end_key, &end_key);
    self_leave();
    NOTIFY_BACKENDS(thread_started);
    return routine(argument);
}

static struct launch *claim_launch(thread_routine *routine)
{
    for (struct launch *launch = launches; launch < launches + STARTING_MAX; launch++) {
        thread_routine *none = NULL;
        if (!launch->routine && atomic_compare_exchange_strong(&launch->routine, &none, routine))
            return launch;
    }
    return NULL;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          thread_routine *routine, void *argument)
{
    NOTIFY_BACKENDS(before_new_thread);
    struct launch *launch = has_end_key ? claim_launch(routine) : NULL;
    if (!launch)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    launch->argument = argument;
    int error = NEXT(pthread_create)(thread, attributes, begin_thread, launch);
    if (error)
        launch->routine = NULL;
    return error;
}

EXPORT int pthread_cancel(pthread_t thread)
{
    NOTIFY_BACKENDS(before_cancel);
    return NEXT(pthread_cancel)(thread);
}
