/* The registers of one frame, and the places that they can come from. */
#pragma once

#include "unwind/caller.h"
#include "util/arch.h"

struct registers {
    uintptr_t pc;
    bool is_return_address;           /* and not an instruction that is yet to run */
    uint64_t known;                   /* a bit for each of the values */
    uintptr_t values[ARCH_REGISTERS]; /* by DWARF number */
};

/* From the third argument of a signal handler. */
struct registers registers_of_context(const ucontext_t *context);

/* From a perf event's PERF_SAMPLE_REGS_USER, after the ABI word. Its sample_regs_user must be
 * ARCH_PERF_REGISTERS. */
struct registers registers_of_perf(const uint64_t *sampled);

static inline bool registers_has(const struct registers *registers, uint64_t number)
{
    return number < ARCH_REGISTERS && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uintptr_t value)
{
    registers->values[number] = value;
    registers->known |= (uint64_t)1 << number;
}

/* All that /proc/PID/task/TID/syscall tells of a sleeping thread. */
static inline struct registers registers_of_sp_and_pc(uintptr_t sp, uintptr_t pc)
{
    struct registers registers = {.pc = pc};
    registers_set(&registers, ARCH_SP, sp);
    return registers;
}

static inline struct registers registers_of_caller(struct caller caller)
{
    struct registers registers =
        registers_of_sp_and_pc(caller.sp, arch_code_address(caller.frame[1]));
    registers.is_return_address = true;
    registers_set(&registers, ARCH_FP, caller.frame[0]);
    return registers;
}
