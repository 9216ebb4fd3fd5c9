#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "os/pause.h"

static void read_set(pid_t tid, long set, void *into, size_t size)
{
    ptrace(PTRACE_GETREGSET, tid, set, &(struct iovec){into, size});
}

/* A call that has failed with EINTR can't be made again here: its first argument is gone. */
void pause_read_registers(struct paused_thread *thread)
{
    struct user_regs_struct registers = {0};
    read_set(thread->tid, NT_PRSTATUS, &registers, sizeof(registers));
    memcpy(thread->general, &registers, sizeof(registers));
    thread->sp = registers.sp;
    thread->pc = registers.pc;
    read_set(thread->tid, NT_ARM_TLS, &thread->thread_pointer, sizeof(thread->thread_pointer));
    read_set(thread->tid, NT_PRFPREG, thread->vectors, sizeof(struct user_fpsimd_struct));
}
