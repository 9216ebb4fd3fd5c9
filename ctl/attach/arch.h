/* What the injector needs to know about a processor. Each architecture is a file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

enum { CALL_ARGUMENTS_MAX = 6, NO_SYSCALL = -1 };

/* The system call that a thread was in when it stopped. */
struct syscall_state {
    long number; /* NO_SYSCALL if it was running the program's code */
    uint64_t arguments[2];
    uint64_t pc;
    bool interrupted; /* it was waiting, rather than on its way back */
};

extern const uint16_t arch_elf_machine;
extern const uint32_t arch_audit_architecture; /* as seccomp filters see it */
extern const unsigned arch_dwarf_sp;           /* the stack pointer's number in unwind tables */

/* The register sets, beside the general one, that a call may change. Ends in 0. A processor need
 * not have them all. */
extern const int arch_register_sets[];

uint64_t arch_pc(const struct user_regs_struct *registers);
uint64_t arch_sp(const struct user_regs_struct *registers);
uint64_t arch_result(const struct user_regs_struct *registers);
void arch_set_result(struct user_regs_struct *registers, uint64_t result);

/* `before` is what /proc said just before the stop, for what the registers no longer tell. */
struct syscall_state arch_syscall(const struct user_regs_struct *registers,
                                  const struct syscall_state *before);

/* Some calls, such as epoll_wait, fail with EINTR when their thread is merely stopped. Changes the
 * registers so that such a call is made again. */
void arch_repeat_syscall(struct user_regs_struct *registers, const struct syscall_state *syscall);

/* Sets up a call that uses the stack below `sp`, and returns to address 0. The caller must store a
 * zero word at the new stack pointer. */
void arch_prepare_call(struct user_regs_struct *registers, uint64_t function,
                       const uint64_t arguments[CALL_ARGUMENTS_MAX], uint64_t sp);
