#include "attach/safe_point.h"

#include <dwarf.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

enum { FRAMES_MAX = 512 };

struct stack_frame {
    Dwarf_Addr pc;
    Dwfl_Module *module;
    bool interrupted; /* by the tracer or by a signal, rather than making a call */
};

struct stack {
    Dwfl *session;
    struct stack_frame frames[FRAMES_MAX];
    size_t count;
};

static int add_frame(Dwfl_Frame *state, void *context)
{
    struct stack *stack = context;
    struct stack_frame frame = {0};
    if (!dwfl_frame_pc(state, &frame.pc, &frame.interrupted))
        return DWARF_CB_ABORT;
    frame.pc -= !frame.interrupted;
    frame.module = dwfl_addrmodule(stack->session, frame.pc);
    stack->frames[stack->count++] = frame;
    return stack->count < FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

/* The function's name without the prefixes of its internal aliases, or "". */
static const char *name_of(const struct stack_frame *frame)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(frame->module, frame->pc, &offset, &symbol, NULL, NULL, NULL);
    if (!name || offset >= symbol.st_size)
        return "";
    return name + (strncmp(name, "__libc_", 7) == 0 ? 7 : strspn(name, "_"));
}

static bool is_one_of(const struct stack_frame *frame, const char *const *names)
{
    const char *name = name_of(frame);
    for (; *names; names++)
        if (strncmp(name, *names, strlen(*names)) == 0 && strchr("@", name[strlen(*names)]))
            return true;
    return false;
}

/* A wait that no allocator makes while it holds a lock. Locks are waited for with a plain
 * FUTEX_WAIT; conditions, semaphores and joins with a bit set. */
static bool waits_for_an_event(const struct syscall_state *syscall)
{
    if (syscall->number == NO_SYSCALL || !syscall->interrupted)
        return false;
    return syscall->number != SYS_futex ||
           ((int)syscall->arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

static bool is_input_or_output(long number)
{
    return number == SYS_read || number == SYS_write || number == SYS_readv ||
           number == SYS_writev || number == SYS_pread64 || number == SYS_pwrite64 ||
           number == SYS_sched_yield;
}

/* Whether the function has no more than its return address on the stack. */
static bool is_frameless(const struct stack_frame *frame)
{
    Dwarf_Addr bias;
    Dwarf_CFI *table = dwfl_module_eh_cfi(frame->module, &bias);
    Dwarf_Frame *rules;
    if (!table || dwarf_cfi_addrframe(table, frame->pc - bias, &rules) != 0)
        return false;
    Dwarf_Op *cfa;
    size_t count;
    bool frameless = dwarf_frame_cfa(rules, &cfa, &count) == 0 && count == 1 &&
                     cfa->atom == DW_OP_bregx && cfa->number == arch_dwarf_sp &&
                     cfa->number2 <= sizeof(uint64_t);
    free(rules);
    return frameless;
}

/* The variants of memcpy, strlen and the like, where some programs spend all their time, have no
 * stack frame, unlike the allocator's inner functions. They have names, such as memset_sse2, only
 * where the C library keeps its symbol table. */
static bool is_string_function(const struct stack_frame *frame)
{
    static const char *const prefixes[] = {"mem", "rawmem", "stp", "str", "wcs", "wmem"};
    const char *name = name_of(frame);
    bool may_be = !*name;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        may_be |= strncmp(name, prefixes[i], strlen(prefixes[i])) == 0 && strchr(name, '_');
    return may_be && is_frameless(frame);
}

/* The frames from `inner` to `outer` are libc's, and the thread stopped in the first. */
static bool libc_holds_no_lock(const struct stack_frame *inner, const struct stack_frame *outer,
                               const struct syscall_state *syscall)
{
    static const char *const program_locks[] = {"pthread_mutex_lock", "syscall", NULL};
    static const char *const plain_io[] = {"read",    "write",  "readv",    "writev", "pread",
                                           "pread64", "pwrite", "pwrite64", NULL};
    if (waits_for_an_event(syscall))
        return true;
    if (syscall->number == SYS_futex)
        return is_one_of(outer, program_locks);
    /* From glibc 2.41 on, these make their system call through inner functions. */
    if (is_input_or_output(syscall->number))
        return inner == outer || is_one_of(outer, plain_io);
    return inner == outer && is_string_function(inner);
}

/* The same, where libc has called the program back, or a signal handler has interrupted it. */
static bool libc_can_call_back(const struct stack_frame *inner, const struct stack_frame *outer)
{
    static const char *const with_locks[] = {"fork", "exit", "dl_iterate_phdr", "malloc_info",
                                             NULL};
    static const char *const waits[] = {"select",          "pselect", "poll",       "ppoll",
                                        "epoll_wait",      "pause",   "sigsuspend", "sigprocmask",
                                        "pthread_sigmask", NULL};
    /* The first frame may be the signal's trampoline, which counts as interrupted too. */
    for (const struct stack_frame *frame = inner; frame <= outer; frame++)
        if (is_one_of(frame, with_locks) ||
            (frame > inner && frame->interrupted && !is_one_of(frame, waits)))
            return false;
    return true;
}

bool is_safe_point(const struct address_space *space, const struct tracee *tracee)
{
    struct stack stack = {.session = space->session};
    /* It fails at code without unwind tables; the frames inside that are still known. */
    dwfl_getthread_frames(space->session, tracee->tid, add_frame, &stack);
    if (stack.count == 0 || (space->allocator_in_program && !waits_for_an_event(&tracee->syscall)))
        return false;

    const struct stack_frame *end = stack.frames + stack.count;
    for (const struct stack_frame *frame = stack.frames; frame < end; frame++) {
        if (!frame->module)
            continue;
        if (frame->module == space->loader ||
            (frame->module == space->allocator && !space->allocator_in_program))
            return false;
        if (!address_space_is_libc(space, frame->module))
            continue;
        const struct stack_frame *inner = frame;
        while (frame + 1 < end && address_space_is_libc(space, frame[1].module))
            frame++;
        if (inner == stack.frames ? !libc_holds_no_lock(inner, frame, &tracee->syscall)
                                  : !libc_can_call_back(inner, frame))
            return false;
    }
    return true;
}
