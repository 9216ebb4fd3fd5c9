/* Here the kernel prepares a system call's restart before the thread stops: it steps back to the
 * svc instruction, and forgets that there was a call. */
#include "attach/arch.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>

#include "attach/agent_calls.h"

enum { INSTRUCTION_SIZE = 4, SYSCALL_NUMBER = 8, LINK_REGISTER = 30, BRANCH_TYPE = 3 << 10 };

const uint16_t arch_elf_machine = EM_AARCH64;
const uint32_t arch_audit_architecture = AUDIT_ARCH_AARCH64;
const unsigned arch_dwarf_sp = 31;
const int arch_register_sets[] = {NT_PRFPREG, NT_ARM_SVE, 0};
const struct agent_call arch_agent_calls[] = {
    {0},
};

uint64_t arch_pc(const struct user_regs_struct *registers)
{
    return registers->pc;
}

uint64_t arch_sp(const struct user_regs_struct *registers)
{
    return registers->sp;
}

uint64_t arch_result(const struct user_regs_struct *registers)
{
    return registers->regs[0];
}

void arch_set_result(struct user_regs_struct *registers, uint64_t result)
{
    registers->regs[0] = result;
}

struct syscall_state arch_syscall(const struct user_regs_struct *registers,
                                  const struct syscall_state *before)
{
    bool restarting = registers->pc == before->pc - INSTRUCTION_SIZE;
    if (before->number == NO_SYSCALL || (registers->pc != before->pc && !restarting) ||
        registers->regs[1] != before->arguments[1])
        return (struct syscall_state){.number = NO_SYSCALL};
    struct syscall_state syscall = *before;
    syscall.interrupted = restarting || (long)registers->regs[0] == -EINTR;
    return syscall;
}

void arch_repeat_syscall(struct user_regs_struct *registers, const struct syscall_state *syscall)
{
    if (registers->pc != syscall->pc)
        return;
    registers->pc -= INSTRUCTION_SIZE;
    registers->regs[0] = syscall->arguments[0];
    registers->regs[SYSCALL_NUMBER] = syscall->number;
}

void arch_prepare_call(struct user_regs_struct *registers, uint64_t function,
                       const uint64_t arguments[CALL_ARGUMENTS_MAX], uint64_t sp)
{
    registers->pc = function;
    registers->sp = (sp & ~UINT64_C(15)) - 16;
    for (size_t i = 0; i < CALL_ARGUMENTS_MAX; i++)
        registers->regs[i] = arguments[i];
    registers->regs[LINK_REGISTER] = 0;
    registers->pstate &= ~(uint64_t)BRANCH_TYPE;
}
