/* Steps that end the program by a signal, with and without a crash handler of its own. */
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/mman.h>

#include "host_steps.h"

static sigjmp_buf recovery;

// NOLINTBEGIN(clang-analyzer-*, bugprone-signal-handler): the faults are the point
__attribute__((noinline)) static int recurse(volatile char *previous)
{
    volatile char frame[256] = {1};
    return previous[0] ? recurse(frame) + frame[1] : 0;
}

__attribute__((noinline)) static void crash(const char *how)
{
    volatile int zero = 0, one = 1;
    if (is(how, "null"))
        *(volatile int *)(16L + zero) = 1;
    if (is(how, "wild"))
        *(volatile int *)0xdeadbeefdeadbee0 = 1;
    if (is(how, "overflow"))
        recurse("a");
    if (is(how, "bus"))
        *(volatile int *)mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, memfd_create("", 0), 0) = 1;
    if (is(how, "divide"))
        zero = one / zero;
    if (is(how, "trap"))
        __builtin_trap();
    if (is(how, "abort"))
        abort();
    if (is(how, "raise"))
        raise(SIGABRT);
    if (is(how, "double-free")) {
        void *volatile block = malloc(5000);
        sink = malloc(5000);
        free(block);
        free(block);
    }
}

static void *crash_routine(void *how)
{
    crash(how);
    return NULL;
}

static void crash_in_thread(const char *how)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, crash_routine, (void *)how) == 0);
    pthread_join(thread, NULL);
}

static void crash_and_recover(const char *how)
{
    if (!sigsetjmp(recovery, 1))
        crash(how);
}

static const char *reaction;

static void on_crash(int signal)
{
    void *frames[4];
    (void)!write(STDOUT_FILENO, "handled\n", 8);
    if (is(reaction, "backtrace"))
        backtrace(frames, 4);
    if (is(reaction, "reset") || is(reaction, "reraise") || is(reaction, "backtrace"))
        sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (is(reaction, "reraise") || is(reaction, "backtrace"))
        raise(signal);
    if (is(reaction, "abort"))
        abort();
    if (is(reaction, "_exit"))
        _exit(3);
    if (is(reaction, "jump"))
        siglongjmp(recovery, 1);
}
// NOLINTEND(clang-analyzer-*, bugprone-signal-handler)

/* On a stack as small as Rust's. */
static void handle_crashes(const char *how)
{
    size_t size = sysconf(_SC_MINSIGSTKSZ) + 6144;
    char *memory = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, 4096, PROT_NONE) == 0);
    if (!is(how, "backtrace"))
        CHECK(sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = size}, NULL) == 0);
    reaction = how;
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, seen;
    action.sa_flags |= is(how, "one-shot") ? SA_RESETHAND : 0;
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    CHECK(is(how, "abort") || sigaction(SIGABRT, &action, NULL) == 0);
    CHECK(sigaction(SIGSEGV, NULL, &seen) == 0 && seen.sa_handler == on_crash);
    CHECK(!(seen.sa_flags & SA_SIGINFO));
}

static void block_signals(const char *unused)
{
    (void)unused;
    sigset_t all, now;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    CHECK(sigprocmask(SIG_BLOCK, NULL, &now) == 0 && sigismember(&now, SIGSEGV));
}

static void send_and_take(const char *unused)
{
    (void)unused;
    sigset_t only;
    int signal;
    sigemptyset(&only);
    sigaddset(&only, SIGSEGV);
    CHECK(kill(getpid(), SIGSEGV) == 0 && sigwait(&only, &signal) == 0 && signal == SIGSEGV);
}

int main(int count, char **arguments)
{
    static const struct step steps[] = {
        {"crash", crash},
        {"thread", crash_in_thread},
        {"recover", crash_and_recover},
        {"handler", handle_crashes},
        {"block", block_signals},
        {"sigwait", send_and_take},
        {NULL, NULL},
    };
    (void)count;
    return take_steps(arguments, steps);
}
