/* Programs that a CPU sampler could harm or misjudge. The first argument names one, and the second
 * is its number, mostly of milliseconds. Each checks that it sees what it would see alone. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>

#include "profiled_work.h"

enum { GUARD_BYTES = 64 << 10 };

static char **arguments;
static long number;
static atomic_int finished, handled;

static char *guarded_stack(size_t size)
{
    char *guard = mmap(NULL, GUARD_BYTES + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard + GUARD_BYTES, size, PROT_READ | PROT_WRITE) == 0);
    return guard + GUARD_BYTES;
}

static void join_new_thread(void *(*body)(void *), long argument)
{
    pthread_t thread;
    run_thread(body, argument, 0, &thread);
    pthread_join(thread, NULL);
}

static void work(void)
{
    first(number);
}

static void coroutine(void)
{
    enum { STACK_BYTES = 1024 };
    static ucontext_t caller, callee;
    first(1);
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES};
    callee.uc_link = &caller;
    makecontext(&callee, work, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
}

static stack_t own_stack;

static void work_on_own_stack(int signal)
{
    char here = (char)signal;
    CHECK((size_t)(&here - (char *)own_stack.ss_sp) < own_stack.ss_size);
    second(number);
}

/* A stack with room for one signal but not for two, then one with room for none, then none. */
static void *use_alternate_stacks(void *unused)
{
    stack_t seen;
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE && !seen.ss_sp);
    CHECK(syscall(SYS_sigaltstack, NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    size_t frame = getauxval(AT_MINSIGSTKSZ), size = (frame > 5120 ? frame : 5120) + 1024;
    own_stack = (stack_t){.ss_sp = guarded_stack(size), .ss_size = size};
    CHECK(sigaltstack(&own_stack, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = work_on_own_stack, .sa_flags = SA_ONSTACK}, old;
    CHECK(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGALRM, NULL, &old) == 0);
    CHECK(memcmp(&old.sa_mask, &action.sa_mask, sizeof(long)) == 0);
    work();
    raise(SIGALRM);

    stack_t tiny = {.ss_sp = guarded_stack(4096), .ss_size = 2048};
    if (sigaltstack(&tiny, NULL) == 0) {
        work();
        CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_sp == tiny.ss_sp && seen.ss_size == 2048);
    }
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    CHECK(sigaltstack(NULL, &seen) == 0 && seen.ss_flags == SS_DISABLE);
    coroutine();
    return unused;
}

static void alternate_stacks(void)
{
    join_new_thread(use_alternate_stacks, 0);
}

static void count_signal(int signal)
{
    (void)signal;
    handled++;
}

static void own_sigprof(void)
{
    sigset_t all;
    int received;
    struct itimerval old, timer = {.it_value = {.tv_usec = 1000}};
    CHECK(signal(SIGPROF, count_signal) == SIG_DFL);
    work();
    CHECK(!handled && setitimer(ITIMER_PROF, &timer, &old) == 0 && !timerisset(&old.it_value));
    while (!handled)
        continue;
    CHECK(signal(SIGPROF, SIG_DFL) == count_signal);
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setitimer(ITIMER_PROF, &timer, NULL);
    join_new_thread(run_second, number);
    CHECK(sigwait(&all, &received) == 0 && received == SIGPROF && handled == 1);
}

static void raw_reset(void)
{
    long default_action[4] = {0};
    for (int signal = 1; signal <= 64; signal++)
        syscall(SYS_rt_sigaction, signal, default_action, NULL, sizeof(long));
    work();
}

static void raw_block(void)
{
    unsigned long all = ~0UL;
    work();
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
    second(3 * number);
}

/* The new program has no agent, and opens every signal. */
static void raw_block_and_exec(void)
{
    raw_block();
    unsetenv("LD_PRELOAD");
    execl(arguments[0], arguments[0], "raw-unblock", arguments[2], NULL);
    failed("exec");
}

static void raw_unblock(void)
{
    unsigned long none = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof(none));
    work();
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *spawn_and_churn(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++) {
        pid_t child;
        CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL},
                          (char *[]){NULL}) == 0);
        CHECK(waitpid(child, NULL, 0) == child);
        for (int j = 0; j < 10; j++)
            join_new_thread(do_nothing, 0);
        for (volatile int j = 0; j < 100000; j++)
            continue;
        CHECK(usleep(10) == 0);
    }
    finished = 1;
    return NULL;
}

static void sleepers(void)
{
    pthread_t thread;
    run_thread(spawn_and_churn, number, 0, &thread);
    while (!finished)
        CHECK(poll(NULL, 0, 20) == 0);
}

static void *send_ignored_signals(void *unused)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child, NULL);
    /* Aimed at this thread's id, it is queued since this thread blocks it, and wakes the other. */
    while (!finished && usleep(100) == 0)
        kill(gettid(), SIGCHLD);
    return unused;
}

/* A long list keeps the thread in the kernel, where ticks come due. The time limit must hold too.
 */
static void woken_by_the_kernel(void)
{
    static struct pollfd unused[1000];
    pthread_t thread;
    memset(unused, -1, sizeof(unused));
    run_thread(send_ignored_signals, 0, 0, &thread);
    for (int round = 0; cpu_milliseconds() < (double)number; round++) {
        /* From glibc 2.41 on, each state has its own way into the kernel. */
        pthread_setcancelstate(round % 2 ? PTHREAD_CANCEL_DISABLE : PTHREAD_CANCEL_ENABLE, NULL);
        CHECK(poll(unused, 1000, 20) == 0);
        CHECK(ppoll(unused, 1000, &(struct timespec){.tv_nsec = 20000000}, NULL) == 0);
        CHECK(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 20000}) == 0);
    }
    finished = 1;
    pthread_join(thread, NULL);
}

static double brief_milliseconds;

NAMED static void *brief(void *unused)
{
    while (cpu_milliseconds() < 1)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    brief_milliseconds += cpu_milliseconds();
    return unused;
}

NAMED static void *steady(void *unused)
{
    while (!finished)
        continue;
    return unused;
}

/* Prints the milliseconds that the brief threads took. */
static void short_threads(void)
{
    pthread_t thread;
    run_thread(steady, 0, 0, &thread);
    for (long i = 0; i < number; i++)
        join_new_thread(brief, 0);
    finished = 1;
    pthread_join(thread, NULL);
    printf("%f\n", brief_milliseconds);
}

/* glibc applies setuid() to other threads with the signal that the profiler borrows. */
static void set_ids(void)
{
    pthread_t thread;
    run_thread(run_second, number, 0, &thread);
    while (pthread_tryjoin_np(thread, NULL) != 0)
        CHECK(setgid(getgid()) == 0 && usleep(5000) == 0);
}

static int run_c11_thread(void *unused)
{
    (void)unused;
    second(number);
    return 0;
}

static void unannounced(void)
{
    thrd_t thread;
    CHECK(thrd_create(&thread, run_c11_thread, NULL) == thrd_success);
    thrd_join(thread, NULL);
}

NAMED static void in_kernel(long milliseconds)
{
    static char buffer[1 << 18];
    FILE *source = fopen("/dev/urandom", "r");
    for (double end = cpu_milliseconds() + (double)milliseconds; cpu_milliseconds() < end;)
        for (int i = 0; i < 16; i++)
            CHECK(read(fileno(source), buffer, sizeof(buffer)) > 0);
    fclose(source);
}

static void system_time(void)
{
    in_kernel(number);
    work();
}

/* The libraries follow the number. */
static void plugins(void)
{
    for (char **path = arguments + 3; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library);
        ((void (*)(long))dlsym(library, "plugin_work"))(number);
        dlclose(library);
    }
}

static jmp_buf before_signal;

static void unblock_and_jump(int signal)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    _longjmp(before_signal, 1);
}

/* As Ruby recovers from a stack overflow. With signal 33 blocked, another thread's setuid() would
 * wait for ever. */
static void jump_from_handler(void)
{
    enum { STACK_BYTES = 64 << 10 };
    struct sigaction action = {.sa_handler = unblock_and_jump, .sa_flags = SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = guarded_stack(STACK_BYTES), .ss_size = STACK_BYTES}, NULL);
    sigaction(SIGSEGV, &action, NULL);
    if (!_setjmp(before_signal))
        raise(SIGSEGV);
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, 33));
    work();
}

/* Runs the command after the number, under a filter that kills it for a perf event. */
static void forbid_perf_events(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    execvp(arguments[3], arguments + 3);
    failed("exec");
}

static const struct {
    const char *name;
    void (*run)(void);
} programs[] = {
    {"coroutine", coroutine},
    {"alternate-stacks", alternate_stacks},
    {"jump-from-handler", jump_from_handler},
    {"own-sigprof", own_sigprof},
    {"raw-reset", raw_reset},
    {"raw-block", raw_block},
    {"raw-block-and-exec", raw_block_and_exec},
    {"raw-unblock", raw_unblock},
    {"sleepers", sleepers},
    {"woken-by-the-kernel", woken_by_the_kernel},
    {"short-threads", short_threads},
    {"set-ids", set_ids},
    {"unannounced", unannounced},
    {"system-time", system_time},
    {"plugins", plugins},
    {"forbid-perf-events", forbid_perf_events},
};

int main(int count, char **words)
{
    CHECK(count > 2);
    arguments = words;
    number = strtol(words[2], NULL, 10);
    size_t i = 0;
    while (strcmp(programs[i].name, words[1]) != 0)
        CHECK(++i < sizeof(programs) / sizeof(*programs));
    programs[i].run();
    return 0;
}
