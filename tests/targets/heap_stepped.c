/* Interrupts a frequent allocation at each of its instructions, by the processor's trap flag.
 * Usage: heap_stepped [once] backtrace|allocate|fork. Prints how often the handler did that. */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline, noipa)) static
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

/* A large block makes the thread settle its share of the heap's level. */
enum { LARGE = 40000, SMALL = 24, WARM_UP = 1500, TRAP_FLAG = 0x100, FRAMES_MAX = 64 };

static void (*action)(void);
static volatile long actions, steps_to_skip;
static volatile bool is_stepping, acts_once, is_child;
static void *volatile return_address, *volatile kept;

FRAME void *allocate(size_t size, bool stepping)
{
    return_address = __builtin_return_address(0);
    is_stepping = stepping;
    if (stepping)
        raise(SIGTRAP);
    void *block = malloc(size);
    is_stepping = false;
    return block;
}

static void take_backtrace(void)
{
    void *frames[FRAMES_MAX];
    for (int i = backtrace(frames, FRAMES_MAX); i-- > 0;)
        if (frames[i] == return_address)
            return;
    abort();
}

static void make_child(void)
{
    int status = 0;
    is_child = fork() == 0;
    if (!is_child && (wait(&status) < 0 || (status != 0 && status != SIGKILL)))
        abort();
}

/* glibc's thread cache serves this size, and shares nothing with the interrupted call. */
FRAME void allocate_in_handler(void)
{
    void *block = malloc(SMALL);
    KEEP(block);
    free(block);
    KEEP(0);
}

/* The real malloc can't be interrupted safely, and no signal but a fault gets into a slow path. */
static bool can_be_interrupted(const ucontext_t *context)
{
    Dl_info object;
    return !sigismember(&context->uc_sigmask, SIGALRM) &&
           dladdr((void *)context->uc_mcontext.gregs[REG_RIP], &object) &&
           !strstr(object.dli_fname, "/libc.so");
}

static void on_step(int signal, siginfo_t *info, void *pointer)
{
    ucontext_t *context = pointer;
    (void)signal, (void)info;
    if (is_stepping && can_be_interrupted(context) && steps_to_skip-- <= 0) {
        is_stepping = !acts_once;
        actions++;
        action();
    }
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    context->uc_mcontext.gregs[REG_EFL] |= is_stepping && !is_child ? TRAP_FLAG : 0;
}

/* Few exit in the usual way, since the agent's last dump takes a while. */
FRAME void finish_child(void *block)
{
    kept = malloc(3 * (size_t)LARGE);
    if (actions % 8 == 0)
        exit(0);
    free(block);
    _exit(raise(SIGKILL));
}

int main(int argc, char **argv)
{
    const char *name = argv[argc - 1];
    action = strcmp(name, "backtrace") == 0  ? take_backtrace
             : strcmp(name, "allocate") == 0 ? allocate_in_handler
                                             : make_child;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    backtrace(&(void *){NULL}, 1); /* loads the unwinder */
    allocate_in_handler();

    /* Twice the size is too rare for generated code, so it passes all tests there but the last.
     * The action comes at every step of a round, or with "once" at one step, later each round. */
    acts_once = argc > 2;
    for (volatile int round = -WARM_UP; acts_once ? round <= actions : round < 2; round++) {
        bool is_rare = round < 10 - WARM_UP || (round == 1 && !acts_once);
        steps_to_skip = acts_once ? round : 0;
        void *block = allocate(is_rare ? 2 * LARGE : LARGE, round >= 0);
        if (is_child)
            finish_child(block);
        free(block);
    }
    printf("%ld\n", actions);
    return 0;
}
