#include "control/agent_thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/command_lock.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "control/periodic.h"
#include "control/server.h"
#include "control/signals.h"
#include "os/descriptor.h"
#include "os/glibc.h"
#include "os/next.h"
#include "os/process.h"
#include "os/signal_mask.h"
#include "os/threads.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/lock.h"
#include "util/self.h"

enum { STACK_BYTES = 1 << 20 };
enum { CALL_NONE, CALL_CLAIMED, CALL_POSTED, CALL_DONE };
#define ORPHAN_CHECK_PERIOD (10 * MILLISECOND)
#define PARK_TIMEOUT (5 * SECOND)

static int wake_fd = -1;
static _Atomic bool alive;
static _Atomic pid_t thread_id; /* of the latest, from the moment it runs */
static bool wanted;
static unsigned parkers;

static _Atomic int call_state;
static void (*call_function)(void);

static _Atomic bool main_has_ended;
static bool polls_for_main;
static sigset_t main_mask;

bool agent_thread_wake(void)
{
    int saved_errno = errno;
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

static bool is_last_thread(void)
{
    return glibc_thread_count() ? glibc_thread_count() == 1 : main_has_ended;
}

static bool should_leave(void)
{
    return !wanted || parkers > 0 || is_last_thread();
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
    }
    NOTIFY_BACKENDS(control_thread_awake);
    uint64_t longest = main_has_ended || wake_fd < 0 ? ORPHAN_CHECK_PERIOD
                       : polls_for_main              ? SECOND
                                                     : NEVER;
    return wait < longest ? wait : longest;
}

static void *run(void *unused)
{
    self_enter();
    prctl(PR_SET_NAME, "profctl");
    thread_id = gettid();
    threads_set_agent_id(thread_id);
    command_lock_take();
    for (bool leaving = false; !leaving || !should_leave();) {
        uint64_t wait = work();
        leaving = should_leave();
        /* It serves clients once even when leaving, or frequent parking would starve them. */
        server_wait(wake_fd, leaving ? 0 : wait);
    }
    bool runs_exit = glibc_thread_count() == 1;
    if (!wanted) {
        server_hang_up();
        descriptor_close(&wake_fd);
    }
    alive = false;
    threads_set_agent_id(0);
    run_posted_call();
    command_lock_release();
    if (runs_exit) { /* the program's exit handlers are about to run here */
        self_leave();
        NOTIFY_BACKENDS(agent_work, false);
        signal_mask(SIG_SETMASK, &main_mask, NULL);
    }
    return unused;
}

static int create(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES + glibc_minimum_stack(&attributes));
    int error = NEXT(pthread_create)(&thread, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

bool agent_thread_start(struct failure *failure)
{
    wanted = true;
    if (alive || parkers)
        return true;
    int error = open_wake() ? create() : errno;
    alive = !error;
    return alive || fail_with(failure, "cannot start the control thread: %s", error_text(error));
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
    alive = main_has_ended = wanted = false;
    thread_id = 0;
    threads_set_agent_id(0);
    parkers = 0;
    call_state = CALL_NONE;
}

static void on_main_thread_end(void *unused)
{
    (void)unused;
    if (!process_is_current())
        return;
    signal_mask(SIG_BLOCK, NULL, &main_mask);
    main_has_ended = true;
    agent_thread_wake();
}

void agent_thread_watch_main(void)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, on_main_thread_end) == 0;
    if (has_key)
        pthread_setspecific(key, &key);
}

void agent_thread_watch_by_polling(void)
{
    polls_for_main = true;
}

/* pthread_join would return while the kernel still counts the thread. */
static void wait_for_exit(void)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + PARK_TIMEOUT;
    while ((alive || syscall(SYS_tgkill, process_self()->pid, thread_id, 0) == 0) &&
           clock_read(CLOCK_MONOTONIC) < deadline)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 10000}, NULL);
}

bool agent_thread_park(void)
{
    struct saved_state saved;
    if (!command_lock_enter(&saved))
        return false;
    parkers++;
    bool leaving = alive && agent_thread_wake();
    command_lock_leave(&saved);
    if (leaving)
        wait_for_exit();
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
    if (--parkers == 0 && wanted && !agent_thread_start(&failure)) {
        note("%s", failure.message);
        server_hang_up();
        listener_close(true);
    }
    command_lock_leave(&saved);
}

bool agent_thread_call(void (*function)(void), uint64_t timeout)
{
    int expected = CALL_NONE;
    if (!alive || gettid() == thread_id ||
        !atomic_compare_exchange_strong(&call_state, &expected, CALL_CLAIMED))
        return false;
    call_function = function;
    call_state = expected = CALL_POSTED;
    if ((!alive || !agent_thread_wake()) &&
        atomic_compare_exchange_strong(&call_state, &expected, CALL_NONE))
        return false;
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + timeout;
    while (call_state == CALL_POSTED && futex_wait(&call_state, CALL_POSTED, deadline))
        continue;
    expected = CALL_DONE;
    atomic_compare_exchange_strong(&call_state, &expected, CALL_NONE);
    return true;
}
