#include "control/forks.h"

#include <errno.h>
#include <pthread.h>

#include "base/descriptor.h"
#include "base/modules.h"
#include "base/note.h"
#include "base/process.h"
#include "base/self.h"
#include "callgrind/callgrind.h"
#include "control/duties.h"
#include "control/gate.h"
#include "control/heritage.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "control/loader.h"
#include "control/profilers.h"
#include "control/server.h"
#include "control/signals.h"
#include "control/thread.h"

/* Guarded by the command lock, which the forking thread holds from one handler to the next. */
static struct visit fork_visit;
static _Thread_local bool forking, exits_after_fork, ended_after_fork;

void forks_before_daemon(void)
{
    exits_after_fork = true;
}

void forks_after_daemon(void)
{
    struct visit visit;
    exits_after_fork = false;
    if (ended_after_fork && gate_enter(&visit)) { /* the fork failed */
        ended_after_fork = false;
        span_begin_next(true);
        agent_resume();
        gate_leave(&visit);
    }
}

static void before_fork(void)
{
    struct visit visit;
    if (!agent_is_active() || self_busy() || !gate_enter(&visit))
        return;
    fork_visit = visit;
    forking = true;
    NOTIFY_BACKENDS(before_fork);
    /* The fork's time is the program's. */
    self_leave();
    callgrind_set_apart(false);
}

static bool resume_visit_after_fork(void)
{
    if (!forking)
        return false;
    forking = false;
    fork_visit.saved_errno = errno;
    callgrind_set_apart(true);
    self_enter();
    return true;
}

static void end_visit_after_fork(void)
{
    struct visit visit = fork_visit;
    gate_leave(&visit);
}

static void after_fork_in_parent(void)
{
    if (!resume_visit_after_fork())
        return;
    NOTIFY_BACKENDS(after_fork, false);
    ended_after_fork = exits_after_fork;
    if (exits_after_fork)
        agent_end_for_exit();
    end_visit_after_fork();
}

static void after_fork_in_child(void)
{
    struct failure failure;
    descriptor_after_fork();
    loader_reset_lock();
    modules_after_fork();
    if (!resume_visit_after_fork()) {
        /* The agent can't follow this child, which must not keep its parent's socket alive. */
        listener_close(false);
        return;
    }
    process_renew();
    server_after_fork();
    thread_after_fork();
    signals_after_fork();
    duties_after_fork();
    NOTIFY_BACKENDS(after_fork, true);
    heritage_after_fork();
    thread_watch_main();
    if (!agent_activate(&failure))
        note("%s", failure.message);
    end_visit_after_fork();
}

void forks_follow(void)
{
    loader_find_lock();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
