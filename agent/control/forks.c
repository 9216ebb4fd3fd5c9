#include "control/forks.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "control/agent_thread.h"
#include "control/command_lock.h"
#include "control/exec_state.h"
#include "control/fatal_signals.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "control/profilers.h"
#include "control/server.h"
#include "control/signals.h"
#include "os/descriptor.h"
#include "os/modules.h"
#include "os/objects.h"
#include "os/process.h"
#include "os/thread_registry.h"
#include "os/unloading.h"
#include "output/checkpoint.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "unwind/tables.h"
#include "util/self.h"

/* Guarded by the command lock, which the forking thread holds from one handler to the next. */
static struct saved_state state_at_fork;
static _Thread_local bool forking, exits_after_fork, ended_after_fork;

/* The process whose fork this thread is in, from the agent's first handler to its last; or 0. */
static _Thread_local pid_t forking_process;

void forks_before_daemon(void)
{
    exits_after_fork = true;
}

void forks_after_daemon(void)
{
    struct saved_state saved;
    exits_after_fork = false;
    if (ended_after_fork && command_lock_enter(&saved)) { /* the fork failed */
        ended_after_fork = false;
        span_begin_next(true);
        agent_resume();
        command_lock_leave(&saved);
    }
}

void forks_before(void)
{
    struct saved_state saved;
    forking_process = getpid();
    objects_before_fork();
    if (!agent_is_active() || self_busy() || !command_lock_enter(&saved))
        return;
    state_at_fork = saved;
    forking = true;
    NOTIFY_BACKENDS(before_fork);
    /* The fork's time is the program's. */
    self_leave();
    NOTIFY_BACKENDS(agent_work, false);
}

static bool resume_after_fork(void)
{
    if (!forking)
        return false;
    forking = false;
    state_at_fork.saved_errno = errno;
    NOTIFY_BACKENDS(agent_work, true);
    self_enter();
    return true;
}

static void unlock_after_fork(void)
{
    struct saved_state saved = state_at_fork;
    command_lock_leave(&saved);
}

void forks_after_in_parent(void)
{
    forking_process = 0;
    objects_after_fork(false);
    if (!resume_after_fork())
        return;
    NOTIFY_BACKENDS(after_fork, false);
    ended_after_fork = exits_after_fork;
    if (exits_after_fork)
        agent_end_for_exit();
    unlock_after_fork();
}

void forks_after_in_child(void)
{
    struct failure failure;
    forking_process = 0;
    objects_after_fork(true);
    descriptor_after_fork();
    unloading_after_fork();
    modules_after_fork();
    thread_registry_after_fork();
    if (!resume_after_fork()) {
        /* The agent can't follow this child, which must not keep its parent's socket alive. */
        listener_close(false);
        return;
    }
    process_renew();
    checkpoints_forget();
    server_after_fork();
    agent_thread_after_fork();
    signals_after_fork();
    fatal_signals_after_fork();
    tables_after_fork();
    NOTIFY_BACKENDS(after_fork, true);
    exec_state_after_fork();
    if (!agent_activate(&failure))
        note("%s", failure.message);
    span_announce();
    unlock_after_fork();
}

static _Thread_local bool has_caught_up;

void forks_catch_up(void)
{
    if (!forking_process || forking_process == getpid())
        return;
    has_caught_up = true;
    forks_after_in_child();
}

static void handle_child(void)
{
    if (!has_caught_up)
        forks_after_in_child();
    has_caught_up = false;
}

void forks_follow(void)
{
    static bool follows;
    follows = follows || pthread_atfork(forks_before, forks_after_in_parent, handle_child) == 0;
}
