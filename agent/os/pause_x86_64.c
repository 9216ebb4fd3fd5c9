#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "os/pause.h"

/* The kernel's own code for "make the call again, unless a signal handler runs". */
enum { ERESTARTNOHAND = 514 };

void pause_read_registers(struct paused_thread *thread)
{
    struct user_regs_struct registers = {0};
    ptrace(PTRACE_GETREGS, thread->tid, 0, &registers);
    memcpy(thread->general, &registers, sizeof(registers));
    thread->sp = registers.rsp;
    thread->pc = registers.rip;
    thread->thread_pointer = registers.fs_base;
    if ((long)registers.orig_rax < 0) {
        struct iovec vectors = {thread->vectors, sizeof(thread->vectors)};
        ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &vectors);
    } else if ((long)registers.rax == -EINTR) {
        registers.rax = -ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, thread->tid, 0, &registers);
    }
}
