/* Stays in one state that an attach could spoil, until its input ends or SIGTERM comes. It prints
 * "ready" first, and exits with 0 if it noticed nothing. Usage: attach_states STATE */
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile sig_atomic_t ended, signals_seen;
static void *volatile block;

static void on_signal(int number)
{
    if (number == SIGTERM)
        ended = 1;
    else if (number == SIGSEGV)
        _exit(ended ? 0 : 9);
    else
        signals_seen++;
}

static void ready(void)
{
    puts("ready");
    fflush(stdout);
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static bool in_read(void)
{
    char byte;
    ready();
    errno = EDOM;
    return read(0, &byte, 1) == 0 && errno == EDOM;
}

static bool in_poll(void)
{
    ready();
    return poll(&(struct pollfd){.events = POLLIN}, 1, 600000) == 1;
}

static bool in_epoll(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    ready();
    return epoll_wait(poller, &event, 1, 600000) == 1;
}

static bool in_sleep(void)
{
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    ready();
    int result = nanosleep(&(struct timespec){.tv_sec = 2}, NULL);
    clock_gettime(CLOCK_MONOTONIC, &after);
    return result == 0 && after.tv_sec - before.tv_sec >= 2 && in_read();
}

static bool in_sigwait(void)
{
    sigset_t term = only(SIGTERM);
    sigprocmask(SIG_BLOCK, &term, NULL);
    ready();
    return sigwaitinfo(&term, NULL) == SIGTERM;
}

static bool in_sigsuspend(void)
{
    sigset_t term = only(SIGTERM), during = only(SIGHUP), after;
    sigprocmask(SIG_BLOCK, &term, NULL);
    ready();
    sigsuspend(&during);
    sigprocmask(SIG_BLOCK, NULL, &after);
    return ended && sigismember(&after, SIGTERM) && !sigismember(&after, SIGHUP);
}

/* Its handler for faults must outlive the attach, though it blocks every signal meanwhile. */
static bool with_fault_handler(void)
{
    sigset_t all;
    sigfillset(&all);
    signal(SIGSEGV, on_signal);
    sigprocmask(SIG_BLOCK, &all, NULL);
    ended = in_read();
    sigprocmask(SIG_UNBLOCK, &all, NULL);
    raise(SIGSEGV);
    return false;
}

typedef long wide __attribute__((vector_size(32)));

/* Keeps its state in vector registers, the x87 stack, the rounding mode and the red zone. */
__attribute__((target_clones("avx2", "default"))) static bool count_in_registers(void)
{
    volatile long on_stack[12] = {[0] = 5, [11] = 6};
    wide a = {0}, b = {0};
    long double extended = 0;
    long rounds = 0;
    for (; !ended; rounds++) {
        a += (wide){1, 2, 3, 4};
        b += a;
        extended += 1;
    }
    return a[0] == rounds && a[3] == 4 * rounds && b[2] == 3 * b[0] && extended == rounds &&
           on_stack[0] == 5 && on_stack[11] == 6;
}

static bool in_arithmetic(void)
{
    fesetround(FE_UPWARD);
    ready();
    errno = EDOM;
    return count_in_registers() && errno == EDOM && fegetround() == FE_UPWARD;
}

static bool in_allocator(void)
{
    ready();
    for (unsigned i = 0; !ended; i++) {
        block = malloc(2000 + i % 50000);
        free(block);
    }
    return true;
}

static bool in_memset(void)
{
    enum { SIZE = 1 << 26 };
    block = malloc(SIZE);
    ready();
    while (!ended)
        memset(block, 1, SIZE);
    return true;
}

static int count_object(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)object, (void)size;
    ++*(int *)count;
    return 0;
}

static bool in_loader(void)
{
    ready();
    while (!ended) {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        int count = 0;
        dl_iterate_phdr(count_object, &count);
        if (!library || dlclose(library) != 0)
            return false;
        for (volatile int i = 0; i < 2000; i++)
            continue;
    }
    return true;
}

static int wait_with_the_lock(struct dl_phdr_info *object, size_t size, void *calm)
{
    (void)object, (void)size;
    *(bool *)calm = in_read();
    return 1;
}

/* Holds the loader's lock until its input ends, and is then free until SIGTERM. */
static bool holding_loader(void)
{
    bool calm = false;
    dl_iterate_phdr(wait_with_the_lock, &calm);
    while (!ended)
        usleep(1000);
    return calm;
}

static bool in_fork(void)
{
    ready();
    while (!ended) {
        if (fork() == 0) {
            block = malloc(5000);
            exit(0);
        }
        int status;
        if (wait(&status) < 0 || status != 0)
            return false;
    }
    return true;
}

/* Prints how many queued signals arrived. */
static bool under_signals(void)
{
    signal(SIGRTMIN, on_signal);
    bool calm = in_read();
    printf("%d\n", signals_seen);
    return calm;
}

static bool outcome;

static void spin(void)
{
    while (!ended)
        continue;
    outcome = true;
}

/* The stack has too little room for the loader, or even for pthread_create. */
static bool on_tiny_stack(void)
{
    static char handler_stack[1 << 16];
    static ucontext_t back, tiny;
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof(handler_stack)}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    size_t page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages, page, PROT_NONE);
    getcontext(&tiny);
    tiny.uc_stack = (stack_t){.ss_sp = pages + page, .ss_size = 384};
    tiny.uc_link = &back;
    makecontext(&tiny, spin, 0);
    ready();
    swapcontext(&back, &tiny);
    return outcome;
}

static void *read_then_exit(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    exit(!in_read());
}

static bool without_main_thread(void)
{
    static pthread_t main_thread, other;
    main_thread = pthread_self();
    pthread_create(&other, NULL, read_then_exit, &main_thread);
    pthread_exit(NULL);
}

static bool under_seccomp(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0 &&
           in_read();
}

static const struct {
    const char *name;
    bool (*stay)(void);
} states[] = {
    {"read", in_read},
    {"poll", in_poll},
    {"epoll", in_epoll},
    {"sleep", in_sleep},
    {"sigwait", in_sigwait},
    {"sigsuspend", in_sigsuspend},
    {"fault-handler", with_fault_handler},
    {"arithmetic", in_arithmetic},
    {"allocator", in_allocator},
    {"memset", in_memset},
    {"loader", in_loader},
    {"holding-loader", holding_loader},
    {"fork", in_fork},
    {"signals", under_signals},
    {"tiny-stack", on_tiny_stack},
    {"no-main-thread", without_main_thread},
    {"seccomp", under_seccomp},
};

int main(int argc, char **argv)
{
    signal(SIGTERM, on_signal);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (size_t i = 0; argc == 2 && i < sizeof(states) / sizeof(*states); i++)
        if (strcmp(argv[1], states[i].name) == 0)
            return !states[i].stay();
    return 2;
}
