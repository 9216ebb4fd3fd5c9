#include "unwind/machine_code.h"

#include <signal.h>

enum { WORD = sizeof(uintptr_t), LINK_REGISTER = 30 };

struct pattern {
    uint32_t mask, bits;
};

/* A context and a perf sample both list x0 to x30, sp and pc, in DWARF's order. */
struct registers registers_of_perf(const uint64_t *sampled)
{
    struct registers registers = {.pc = sampled[ARCH_PC]};
    for (unsigned i = 0; i < ARCH_PC; i++)
        registers_set(&registers, i, sampled[i]);
    return registers;
}

struct registers registers_of_context(const ucontext_t *context)
{
    struct registers registers =
        registers_of_sp_and_pc(context->uc_mcontext.sp, context->uc_mcontext.pc);
    for (unsigned i = 0; i <= LINK_REGISTER; i++)
        registers_set(&registers, i, context->uc_mcontext.regs[i]);
    return registers;
}

static bool is_one_of(const struct memory *memory, uintptr_t address,
                      const struct pattern *patterns, size_t count)
{
    uint32_t instruction;
    memory_read_code(memory, address, &instruction, sizeof(instruction));
    for (size_t i = 0; i < count; i++)
        if ((instruction & patterns[i].mask) == patterns[i].bits)
            return true;
    return false;
}

bool code_follows_call(const struct memory *memory, uintptr_t address)
{
    static const struct pattern calls[] = {
        {0xfc000000, 0x94000000}, /* bl */
        {0xfefff000, 0xd63f0000}, /* blr, with or without authentication */
    };
    return address % 4 == 0 && is_one_of(memory, address - 4, calls, COUNT_OF(calls));
}

uintptr_t code_direct_callee(uintptr_t address)
{
    uint32_t code = 0;
    memory_read_code(&(struct memory){0}, address - 4, &code, sizeof(code));
    return (code & 0xfc000000) == 0x94000000 ? address - 4 + ((int32_t)(code << 6) >> 4)
                                             : 0; /* bl */
}

bool code_step_over_sigreturn(struct memory *memory, struct registers *registers)
{
    uint32_t code[2];
    memory_read_code(memory, registers->pc, code, sizeof(code));
    if (code[0] != 0xd2801168 || code[1] != 0xd4000001 || /* mov x8, 139; svc 0 */
        !registers_has(registers, ARCH_SP))
        return false;
    uintptr_t saved =
        registers->values[ARCH_SP] + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    uint64_t list[ARCH_PC + 1];
    for (size_t i = 0; i < COUNT_OF(list); i++)
        if (!memory_read(memory, saved + i * WORD, WORD, &list[i]))
            return false;
    *registers = registers_of_perf(list);
    return true;
}

bool code_step_over_frameless(struct memory *memory, struct registers *registers)
{
    if (registers->is_return_address)
        return false;
    static const struct pattern frameless[] = {
        {0x9f00001f, 0x90000010}, /* a PLT entry: adrp x16 */
        {0xffc003ff, 0xf9400211}, /* ldr x17, [x16, offset] */
        {0xffc003ff, 0x91000210}, /* add x16, x16, offset */
        {0xffffffff, 0xd61f0220}, /* br x17 */
        {0xffffff3f, 0xd503241f}, /* bti */
        {0xffffff3f, 0xd503233f}, /* paciasp, autiasp, and the same with key B */
        {0xffc07fff, 0xa9807bfd}, /* stp x29, x30, [sp, offset]! */
        {0xffffffff, 0xd65f03c0}, /* ret */
    };
    if (!registers_has(registers, LINK_REGISTER) ||
        !is_one_of(memory, registers->pc, frameless, COUNT_OF(frameless)))
        return false;
    registers->pc = arch_code_address(registers->values[LINK_REGISTER]);
    registers->is_return_address = true;
    return true;
}

/* Every function that makes a call saves the frame pointer. So it is unknown only above a leaf,
 * whose return address is unknown too. */
bool code_find_frame_pointer(struct memory *memory, uintptr_t function, struct registers *registers)
{
    (void)memory, (void)function, (void)registers;
    return false;
}
