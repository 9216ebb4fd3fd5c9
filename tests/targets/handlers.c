/* Uses signal handlers in each way that can put callgrind out of step. The argument names the way.
 * It pauses by printing its pid and waiting for a line, and exits with 0 if all went as usual. */
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "profiled_work.h"

enum { ROUNDS = 30, ALTERNATE_STACK_BYTES = 1 << 16 };

static atomic_int handled;
static atomic_bool ending;

static void pause_here(void)
{
    // NOLINTNEXTLINE(bugprone-signal-handler): the program sends its signals at safe points
    CHECK(dprintf(STDOUT_FILENO, "%d\n", getpid()) > 0);
    for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) != 0;)
        continue;
}

static void set_action(int number, void (*action)(int, siginfo_t *, void *), int flags)
{
    struct sigaction set = {.sa_sigaction = action, .sa_flags = SA_SIGINFO | flags}, seen;
    CHECK(sigaction(number, &set, NULL) == 0 && sigaction(number, NULL, &seen) == 0);
    CHECK(seen.sa_sigaction == action);
}

static void on_pause(int number)
{
    (void)number;
    handled++;
    pause_here();
    errno = EDOM; // NOLINT(bugprone-signal-handler): it must come through
}

static void plain(void)
{
    sigset_t mask;
    CHECK(signal(SIGALRM, on_pause) == SIG_DFL);
    CHECK(raise(SIGALRM) == 0 && errno == EDOM && handled == 1);
    CHECK(signal(SIGALRM, SIG_DFL) == on_pause);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGALRM));
}

static void one_shot(void)
{
    sysv_signal(SIGHUP, on_pause);
    CHECK(raise(SIGHUP) == 0 && handled == 1 && signal(SIGHUP, SIG_IGN) == SIG_DFL);
}

static void on_outer(int number)
{
    (void)number;
    CHECK(raise(SIGALRM) == 0);
}

static void nested(void)
{
    CHECK(signal(SIGALRM, on_pause) != SIG_ERR && signal(SIGUSR1, on_outer) != SIG_ERR);
    CHECK(raise(SIGUSR1) == 0 && handled == 1);
}

/* The first signal's handler leaves others of its kind pending, which must come once, in order. */
static void on_queued(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(info->si_value.sival_int == handled++);
    if (handled > 1)
        return;
    for (int value = 1; value <= (number == SIGALRM ? 1 : 3); value++)
        CHECK(pthread_sigqueue(pthread_self(), number, (union sigval){.sival_int = value}) == 0);
    pause_here();
}

static void queue(int number, int expected)
{
    set_action(number, on_queued, 0);
    CHECK(pthread_sigqueue(pthread_self(), number, (union sigval){.sival_int = 0}) == 0);
    for (int i = 0; i < 100; i++)
        usleep(1000);
    CHECK(handled == expected);
}

static void pending(void)
{
    queue(SIGALRM, 2);
}

static void real_time(void)
{
    queue(SIGRTMIN + 1, 4);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    on_pause(number);
    CHECK(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE) == 0);
}

static void fault(void)
{
    static volatile char *page;
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    set_action(SIGSEGV, on_fault, 0);
    *page = 1;
    CHECK(handled == 1 && *page == 1);
}

static void on_count(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    handled++;
}

static void *take_on_alternate_stack(void *stack)
{
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = ALTERNATE_STACK_BYTES}, NULL) == 0);
    for (int i = 0; i < ROUNDS; i++)
        CHECK(raise(SIGALRM) == 0);
    return NULL;
}

static void higher_stack(void)
{
    char stack[ALTERNATE_STACK_BYTES]; /* the main thread's stack lies above the others */
    pthread_t thread;
    set_action(SIGALRM, on_count, SA_ONSTACK);
    pause_here();
    run_thread(take_on_alternate_stack, (long)stack, 0, &thread);
    CHECK(pthread_join(thread, NULL) == 0 && handled == ROUNDS);
}

static sigjmp_buf before_signal;

static void on_jump(int number)
{
    siglongjmp(before_signal, number);
}

static void *jump(void *count)
{
    for (volatile long i = 0; i < (long)count; i++)
        if (!sigsetjmp(before_signal, 1))
            CHECK(raise(SIGALRM) != 0);
    return NULL;
}

static void jumps(void)
{
    CHECK(signal(SIGALRM, on_jump) != SIG_ERR);
    jump((void *)ROUNDS);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        run_thread(jump, 1, 0, &thread);
        CHECK(pthread_join(thread, NULL) == 0);
    }
    pause_here();
}

static void *sleep_for_ever(void *unused)
{
    for (handled++;;)
        pause();
    return unused;
}

static void cancels(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        void *result;
        run_thread(sleep_for_ever, 0, 0, &thread);
        while (handled == i)
            usleep(1000);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    pause_here();
}

static _Thread_local volatile sig_atomic_t taken;

static void on_storm(int number, siginfo_t *info, void *context)
{
    (void)info, (void)context;
    taken += number != SIGALRM;
    sched_yield();
}

static void *take_signals(void *number)
{
    for (int sent = 1; !ending; sent++) {
        CHECK(raise((int)(long)number) == 0);
        CHECK(taken == sent);
    }
    return NULL;
}

/* Threads are in and out of handlers all through the pause. */
static void storm(void)
{
    const int numbers[] = {SIGUSR1, SIGUSR1, SIGRTMIN, SIGRTMIN};
    pthread_t threads[4];
    set_action(SIGALRM, on_storm, SA_RESTART);
    for (int i = 0; i < 4; i++) {
        set_action(numbers[i], on_storm, 0);
        run_thread(take_signals, numbers[i], 0, &threads[i]);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 5000}, {.tv_usec = 5000}}, NULL);
    pause_here();
    ending = true;
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static const struct {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"plain", plain},
    {"one-shot", one_shot},
    {"nested", nested},
    {"pending", pending},
    {"real-time", real_time},
    {"fault", fault},
    {"higher-stack", higher_stack},
    {"jumps", jumps},
    {"cancels", cancels},
    {"storm", storm},
};

int main(int count, char **arguments)
{
    size_t i = 0;
    CHECK(count == 2);
    while (strcmp(ways[i].name, arguments[1]) != 0)
        CHECK(++i < sizeof(ways) / sizeof(*ways));
    ways[i].run();
    load(100);
    return 0;
}
