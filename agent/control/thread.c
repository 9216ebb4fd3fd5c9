#include "control/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/next.h"
#include "base/note.h"
#include "base/process.h"
#include "base/signal_mask.h"
#include "callgrind/callgrind.h"
#include "control/control.h"
#include "control/duties.h"
#include "control/gate.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "control/server.h"
#include "control/signals.h"
#include "cpu/cpu.h"

enum { STACK_BYTES = 1 << 20 };
enum { ERRAND_NONE, ERRAND_CLAIMED, ERRAND_POSTED, ERRAND_DONE };
#define ORPHAN_CHECK_PERIOD (10 * MILLISECOND)
#define PARK_PATIENCE (5 * SECOND)

static int wake_fd = -1;
static _Atomic bool alive;
static _Atomic pid_t thread_id; /* of the latest, from the moment it runs */
static bool wanted;
static unsigned parkers;

static _Atomic int errand_state;
static void (*errand_function)(void);

static _Atomic bool main_has_ended;
static bool polls_for_main;
static sigset_t main_mask;

/* glibc's count of threads, which it exports for debuggers: the thread that takes it to zero calls
 * exit(). And the stack that a thread needs for the program's thread-local storage. */
static const volatile unsigned *thread_count;
static size_t (*minimum_stack)(const pthread_attr_t *attributes);

pid_t control_thread_id(void)
{
    return alive ? thread_id : 0;
}

bool thread_wake(void)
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

static void serve_errand(void)
{
    if (errand_state != ERRAND_POSTED)
        return;
    errand_function();
    errand_state = ERRAND_DONE;
    futex_wake(&errand_state);
}

static bool is_last_thread(void)
{
    return thread_count ? *thread_count <= 1 : main_has_ended;
}

static bool should_leave(void)
{
    return !wanted || parkers > 0 || is_last_thread();
}

/* Returns how long the thread may sleep. */
static uint64_t work(void)
{
    uint64_t wakes, wait = NEVER;
    callgrind_set_apart(true);
    if (open_wake())
        (void)!read(wake_fd, &wakes, sizeof(wakes));
    serve_errand();
    if (agent_is_active()) {
        signals_run_queued();
        wait = duties_run();
    }
    cpu_tend_control_thread();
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
    gate_lock();
    for (bool leaving = false; !leaving || !should_leave();) {
        uint64_t wait = work();
        leaving = should_leave();
        /* One round even so, or a program that parks it all the time would starve its clients. */
        server_wait(wake_fd, leaving ? 0 : wait);
    }
    bool runs_exit = is_last_thread() && thread_count;
    if (!wanted) {
        server_hang_up();
        descriptor_close(&wake_fd);
    }
    alive = false;
    serve_errand();
    gate_unlock();
    if (runs_exit) { /* the program's exit handlers are about to run here */
        self_leave();
        callgrind_set_apart(false);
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
    size_t reserved = minimum_stack ? minimum_stack(&attributes) : 0;
    pthread_attr_setstacksize(&attributes, STACK_BYTES + reserved);
    int error = NEXT(pthread_create)(&thread, &attributes, run, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

bool thread_start(struct failure *failure)
{
    static bool looked_up;
    if (!looked_up) {
        thread_count = dlsym(RTLD_DEFAULT, "__nptl_nthreads");
        minimum_stack = dlsym(RTLD_DEFAULT, "__pthread_get_minstack");
        looked_up = true;
    }
    wanted = true;
    if (alive || parkers)
        return true;
    int error = open_wake() ? create() : errno;
    alive = !error;
    return alive || fail_with(failure, "cannot start the control thread: %s", error_text(error));
}

void thread_dismiss(void)
{
    wanted = false;
    if (alive)
        thread_wake();
    else
        descriptor_close(&wake_fd);
}

void thread_after_fork(void)
{
    descriptor_close(&wake_fd);
    alive = main_has_ended = wanted = false;
    thread_id = 0;
    parkers = 0;
    errand_state = ERRAND_NONE;
}

static void on_main_thread_end(void *unused)
{
    (void)unused;
    if (!process_is_current())
        return;
    signal_mask(SIG_BLOCK, NULL, &main_mask);
    main_has_ended = true;
    thread_wake();
}

void thread_watch_main(void)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || pthread_key_create(&key, on_main_thread_end) == 0;
    if (has_key)
        pthread_setspecific(key, &key);
}

void thread_watch_by_polling(void)
{
    polls_for_main = true;
}

/* pthread_join would return while the kernel still counts the thread. */
static void await_departure(void)
{
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + PARK_PATIENCE;
    while ((alive || syscall(SYS_tgkill, process.pid, thread_id, 0) == 0) &&
           clock_read(CLOCK_MONOTONIC) < deadline)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 10000}, NULL);
}

bool thread_park(void)
{
    struct visit visit;
    if (!gate_enter(&visit))
        return false;
    parkers++;
    bool leaving = alive && thread_wake();
    gate_leave(&visit);
    if (leaving)
        await_departure();
    errno = visit.saved_errno;
    return true;
}

void thread_unpark(void)
{
    struct visit visit;
    struct failure failure;
    if (!gate_enter(&visit))
        return;
    /* After unshare(CLONE_NEWPID) the kernel allows no new thread. Clients must not wait for it. */
    if (--parkers == 0 && wanted && !thread_start(&failure)) {
        note("%s", failure.message);
        server_hang_up();
        listener_close(true);
    }
    gate_leave(&visit);
}

bool thread_run_errand(void (*errand)(void), uint64_t patience)
{
    int expected = ERRAND_NONE;
    if (!alive || gettid() == thread_id ||
        !atomic_compare_exchange_strong(&errand_state, &expected, ERRAND_CLAIMED))
        return false;
    errand_function = errand;
    errand_state = expected = ERRAND_POSTED;
    if ((!alive || !thread_wake()) &&
        atomic_compare_exchange_strong(&errand_state, &expected, ERRAND_NONE))
        return false;
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + patience;
    while (errand_state == ERRAND_POSTED && futex_wait(&errand_state, ERRAND_POSTED, deadline))
        continue;
    expected = ERRAND_DONE;
    atomic_compare_exchange_strong(&errand_state, &expected, ERRAND_NONE);
    return true;
}
