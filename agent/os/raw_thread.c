#include "os/raw_thread.h"

#include <errno.h>
#include <locale.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/signal_mask.h"
#include "os/tcb.h"
#include "os/threads.h"
#include "util/clock.h"
#include "util/compiler.h"
#include "util/pages.h"

/* The margin covers glibc's thread descriptor, and the rest of the two blocks of variables. */
enum { GUARD_BYTES = 1 << 16, STACK_BYTES = 1 << 20, TLS_MARGIN = 1 << 16 };

/* The variables on both sides of the thread pointer then usually take one page fault, not two. */
enum { POINTER_IN_PAGE = 2048 };

enum {
    FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
            CLONE_SETTLS
};

/* One mapping, kept for the next thread: a guard, the stack, then the thread-local storage. */
static char *stack_top, *thread_pointer;
static size_t tls_bytes;

static _Atomic pid_t last_id;
static locale_t c_locale;
static _Thread_local char agent_variable;

/* Both libraries' variables lie at fixed offsets from every thread's pointer. */
static bool map_memory(void)
{
    const char *own = __builtin_thread_pointer();
    ptrdiff_t lowest = 0, highest = 0, offsets[] = {(char *)&errno - own, &agent_variable - own};
    for (size_t i = 0; i < COUNT_OF(offsets); i++) {
        lowest = offsets[i] < lowest ? offsets[i] : lowest;
        highest = offsets[i] > highest ? offsets[i] : highest;
    }
    size_t below = (2 * TLS_MARGIN - lowest) & -TLS_MARGIN;
    tls_bytes = below + ((2 * TLS_MARGIN + highest) & -TLS_MARGIN);
    char *memory = pages_map(GUARD_BYTES + STACK_BYTES + tls_bytes);
    if (!memory)
        return false;
    stack_top = memory + GUARD_BYTES + STACK_BYTES;
    thread_pointer = stack_top + below + POINTER_IN_PAGE;
    c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* a constant, so it needs no malloc */
    return true;
}

void raw_thread_prepare(void)
{
    mprotect(stack_top - STACK_BYTES - GUARD_BYTES, GUARD_BYTES, PROT_NONE);
    uselocale(c_locale);
}

static int begin(void *run)
{
    ((void (*)(void))run)();
    return 0;
}

pid_t raw_thread_start(void (*run)(void))
{
    errno = EAGAIN;
    if (!raw_thread_wait(clock_read(CLOCK_MONOTONIC) + SECOND))
        return -1;
    errno = ENOMEM;
    if (stack_top)
        pages_zero(stack_top, tls_bytes);
    else if (!map_memory())
        return -1;
    tcb_prepare(thread_pointer);

    sigset_t all, mask;
    signal_fill(&all);
    signal_mask(SIG_SETMASK, &all, &mask);
    pid_t id = clone(begin, stack_top, FLAGS, run, NULL, thread_pointer, NULL);
    signal_mask(SIG_SETMASK, &mask, NULL);
    last_id = id > 0 ? id : 0;
    return id;
}

bool raw_thread_wait(uint64_t deadline)
{
    pid_t id = last_id;
    while (id && id == last_id && thread_exists(id))
        if (!sleep_briefly(deadline))
            return false;
    atomic_compare_exchange_strong(&last_id, &id, 0);
    return true;
}

void raw_thread_after_fork(void)
{
    last_id = 0;
}
