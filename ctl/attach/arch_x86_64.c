#include "attach/arch.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>

#include "attach/agent_calls.h"

enum { RED_ZONE = 128, DIRECTION_FLAG = 1 << 10 };

/* The kernel's own results for an interrupted call, which the program never sees. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };

const uint16_t arch_elf_machine = EM_X86_64;
const uint32_t arch_audit_architecture = AUDIT_ARCH_X86_64;
const unsigned arch_dwarf_sp = 7;
const int arch_register_sets[] = {NT_PRFPREG, NT_X86_XSTATE, 0};
const struct agent_call arch_agent_calls[] = {
    OPTIONAL(access),
    OPTIONAL(chmod),
    OPTIONAL(mkdir),
    OPTIONAL(poll),
    OPTIONAL(readlink),
    OPTIONAL(rename),
    OPTIONAL(symlink),
    OPTIONAL(unlink),
    /* Older glibcs make these. */
    OPTIONAL(lstat),
    OPTIONAL(select),
    OPTIONAL(stat),
    {0},
};

uint64_t arch_pc(const struct user_regs_struct *registers)
{
    return registers->rip;
}

uint64_t arch_sp(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

uint64_t arch_result(const struct user_regs_struct *registers)
{
    return registers->rax;
}

void arch_set_result(struct user_regs_struct *registers, uint64_t result)
{
    registers->rax = result;
}

struct syscall_state arch_syscall(const struct user_regs_struct *registers,
                                  const struct syscall_state *before)
{
    (void)before;
    long number = (long)registers->orig_rax, error = -(long)registers->rax;
    if (number < 0)
        return (struct syscall_state){.number = NO_SYSCALL};
    return (struct syscall_state){
        .number = number,
        .arguments = {registers->rdi, registers->rsi},
        .pc = registers->rip,
        .interrupted = error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK),
    };
}

void arch_repeat_syscall(struct user_regs_struct *registers, const struct syscall_state *syscall)
{
    (void)syscall;
    /* The kernel turns this back into EINTR if one of the program's handlers is about to run. */
    if ((long)registers->rax == -EINTR)
        registers->rax = -ERESTARTNOHAND;
}

void arch_prepare_call(struct user_regs_struct *registers, uint64_t function,
                       const uint64_t arguments[CALL_ARGUMENTS_MAX], uint64_t sp)
{
    registers->rip = function;
    registers->rsp = ((sp - RED_ZONE) & ~UINT64_C(15)) - sizeof(uint64_t);
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->rcx = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
    registers->eflags &= ~(uint64_t)DIRECTION_FLAG;
    /* Or the kernel would step back, to repeat the call that the thread was in. */
    registers->orig_rax = NO_SYSCALL;
}
