#include "control/agent_thread.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/command_lock.h"
#include "control/credentials.h"
#include "control/exec_state.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "control/periodic.h"
#include "control/server.h"
#include "control/signals.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/idleness.h"
#include "os/raw_thread.h"
#include "os/threads.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/lock.h"
#include "util/self.h"

enum { CALL_NONE, CALL_CLAIMED, CALL_POSTED, CALL_DONE };

#define THREAD_NAME "profctl"
#define PARK_TIMEOUT (5 * SECOND)

/* How often the thread looks for work while it has no descriptor to be woken by. */
#define POLL_PERIOD (100 * MILLISECOND)

static int wake_fd = -1;
static _Atomic bool alive;
static bool wanted;
static unsigned parkers;
static uint64_t first_delay;

static _Atomic int call_state;
static void (*call_function)(void);

bool agent_thread_wake(void)
{
    int saved_errno = errno;
    idleness_note_activity();
    bool woken = descriptor_is_guarded(wake_fd) &&
                 syscall(SYS_write, wake_fd, &(uint64_t){1}, sizeof(uint64_t)) > 0;
    errno = saved_errno;
    return woken;
}

static bool open_wake(void)
{
    if (descriptor_check(&wake_fd))
        return true;
    descriptor_hold_begin();
    wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    descriptor_guard(&wake_fd);
    descriptor_hold_end();
    return wake_fd >= 0;
}

static void run_posted_call(void)
{
    if (call_state != CALL_POSTED)
        return;
    call_function();
    call_state = CALL_DONE;
    futex_wake(&call_state);
}

static bool should_leave(void)
{
    return !wanted || parkers > 0;
}

/* Returns how long the thread may sleep. */
static uint64_t work(void)
{
    uint64_t wakes, wait = NEVER;
    NOTIFY_BACKENDS(agent_work, true);
    if (open_wake())
        (void)!read(wake_fd, &wakes, sizeof(wakes));
    run_posted_call();
    if (agent_is_active()) {
        signals_run_queued();
        wait = periodic_run();
    } else {
        idleness_end_pause();
    }
    return wake_fd < 0 && wait > POLL_PERIOD ? POLL_PERIOD : wait;
}

/* A profiler may start before the thread has the lock, and must not count its first calls. So
 * without a delay, as under callgrind, it calls nothing until it has told the backends. */
static void run(void)
{
    self_enter();
    if (first_delay) {
        prctl(PR_SET_NAME, THREAD_NAME);
        server_wait_unlocked(wake_fd, first_delay);
    }
    command_lock_take();
    NOTIFY_BACKENDS(agent_work, true);
    raw_thread_prepare();
    prctl(PR_SET_NAME, THREAD_NAME);
    credentials_begin();
    if (agent_is_active())
        exec_state_catch_up();
    for (bool leaving = false; !leaving || !should_leave();) {
        uint64_t wait = work();
        leaving = should_leave();
        /* It serves clients once even when leaving, or frequent parking would starve them. */
        server_wait(wake_fd, leaving ? 0 : wait);
    }
    idleness_end_pause();
    if (!wanted) {
        server_hang_up();
        idleness_forget();
        descriptor_close(&wake_fd);
    }
    alive = false;
    run_posted_call();
    threads_set_agent_id(0);
    command_lock_release();
}

bool agent_thread_start(uint64_t delay, struct failure *failure)
{
    wanted = true;
    backends_on_tick_request(agent_thread_wake);
    if (alive || parkers)
        return true;
    first_delay = delay;
    pid_t id = open_wake() ? raw_thread_start(run) : -1;
    if (id < 0)
        return fail_with(failure, "cannot start the control thread: %s", error_text(errno));
    threads_set_agent_id(id);
    alive = true;
    return true;
}

void agent_thread_dismiss(void)
{
    wanted = false;
    if (alive)
        agent_thread_wake();
    else
        descriptor_close(&wake_fd);
}

void agent_thread_after_fork(void)
{
    descriptor_close(&wake_fd);
    idleness_forget();
    raw_thread_after_fork();
    threads_set_agent_id(0);
    alive = wanted = false;
    parkers = 0;
    call_state = CALL_NONE;
}

bool agent_thread_park(void)
{
    struct saved_state saved;
    if (!command_lock_enter(&saved))
        return false;
    parkers++;
    agent_thread_wake();
    command_lock_leave(&saved);
    raw_thread_wait(clock_read(CLOCK_MONOTONIC) + PARK_TIMEOUT);
    errno = saved.saved_errno;
    return true;
}

void agent_thread_unpark(void)
{
    struct saved_state saved;
    struct failure failure;
    if (!command_lock_enter(&saved))
        return;
    /* After unshare(CLONE_NEWPID) the kernel allows no new thread. Clients must not wait for it. */
    if (--parkers == 0 && wanted && !agent_thread_start(0, &failure)) {
        note("%s", failure.message);
        server_hang_up();
        listener_close(true);
    }
    command_lock_leave(&saved);
}

bool agent_thread_call(void (*function)(void), uint64_t timeout)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + timeout;
    int expected = CALL_NONE;
    for (; !atomic_compare_exchange_strong(&call_state, &expected, CALL_CLAIMED);
         expected = CALL_NONE)
        if (!sleep_briefly(deadline))
            return true;
    call_function = function;
    call_state = expected = CALL_POSTED;
    if ((!alive || !agent_thread_wake()) &&
        atomic_compare_exchange_strong(&call_state, &expected, CALL_NONE))
        return false;
    while (call_state == CALL_POSTED && futex_wait(&call_state, CALL_POSTED, deadline))
        continue;
    expected = CALL_DONE;
    atomic_compare_exchange_strong(&call_state, &expected, CALL_NONE);
    return true;
}
