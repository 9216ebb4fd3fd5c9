#include "unwind/machine_code.h"

#include <asm/perf_regs.h>
#include <string.h>

enum { WORD = sizeof(uintptr_t), CALL_BYTES_MAX = 7, DIRECT_CALL = 0xe8, DIRECT_CALL_BYTES = 5 };

/* By DWARF number. */
static const struct {
    uint8_t in_context, in_perf;
} numbers[ARCH_PC] = {
    {REG_RAX, PERF_REG_X86_AX},  {REG_RDX, PERF_REG_X86_DX},  {REG_RCX, PERF_REG_X86_CX},
    {REG_RBX, PERF_REG_X86_BX},  {REG_RSI, PERF_REG_X86_SI},  {REG_RDI, PERF_REG_X86_DI},
    {REG_RBP, PERF_REG_X86_BP},  {REG_RSP, PERF_REG_X86_SP},  {REG_R8, PERF_REG_X86_R8},
    {REG_R9, PERF_REG_X86_R9},   {REG_R10, PERF_REG_X86_R10}, {REG_R11, PERF_REG_X86_R11},
    {REG_R12, PERF_REG_X86_R12}, {REG_R13, PERF_REG_X86_R13}, {REG_R14, PERF_REG_X86_R14},
    {REG_R15, PERF_REG_X86_R15},
};

static struct registers registers_of_list(const greg_t *list)
{
    struct registers registers = {.pc = list[REG_RIP]};
    for (unsigned i = 0; i < COUNT_OF(numbers); i++)
        registers_set(&registers, i, list[numbers[i].in_context]);
    return registers;
}

struct registers registers_of_context(const ucontext_t *context)
{
    return registers_of_list(context->uc_mcontext.gregs);
}

struct registers registers_of_perf(const uint64_t *sampled)
{
    struct registers registers = {.pc = sampled[PERF_REG_X86_IP]};
    for (unsigned i = 0; i < COUNT_OF(numbers); i++) {
        uint64_t earlier = ARCH_PERF_REGISTERS & (((uint64_t)1 << numbers[i].in_perf) - 1);
        registers_set(&registers, i, sampled[__builtin_popcountll(earlier)]);
    }
    return registers;
}

#define BEGINS_WITH(code, bytes) (memcmp(code, bytes, sizeof(bytes) - 1) == 0)

/* The length of "call *operand" without its prefixes, or 0 for another instruction. */
static size_t indirect_call_length(const uint8_t *code)
{
    unsigned mode = code[1] >> 6, operation = code[1] >> 3 & 7, base = code[1] & 7;
    if (code[0] != 0xff || operation != 2)
        return 0;
    if (mode == 3)
        return 2;
    bool has_index = base == 4, is_absolute = mode == 0 && (has_index ? code[2] & 7 : base) == 5;
    return 2 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

bool code_follows_call(const struct memory *memory, uintptr_t address)
{
    uint8_t code[CALL_BYTES_MAX + 1] = {0};
    memory_read_code(memory, address - CALL_BYTES_MAX, code, CALL_BYTES_MAX);
    for (size_t length = 2; length <= CALL_BYTES_MAX; length++)
        if (indirect_call_length(&code[CALL_BYTES_MAX - length]) == length)
            return true;
    return code[CALL_BYTES_MAX - DIRECT_CALL_BYTES] == DIRECT_CALL;
}

uintptr_t code_direct_callee(uintptr_t address)
{
    uint8_t code[DIRECT_CALL_BYTES] = {0};
    int32_t distance;
    memory_read_code(&(struct memory){0}, address - sizeof(code), code, sizeof(code));
    memcpy(&distance, code + 1, sizeof(distance));
    return code[0] == DIRECT_CALL ? address + distance : 0;
}

bool code_step_over_sigreturn(struct memory *memory, struct registers *registers)
{
    uint8_t code[9];
    memory_read_code(memory, registers->pc, code, sizeof(code));
    if (!BEGINS_WITH(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05")) /* mov $15, %rax; syscall */
        return false;
    uintptr_t saved = registers->values[ARCH_SP] + offsetof(ucontext_t, uc_mcontext.gregs);
    greg_t list[REG_RIP + 1];
    for (size_t i = 0; i < COUNT_OF(list); i++)
        if (!memory_read(memory, saved + i * WORD, WORD, (uintptr_t *)&list[i]))
            return false;
    *registers = registers_of_list(list);
    return true;
}

/* How far above the stack pointer the return address is, or -1 if the instruction doesn't tell. */
static int return_address_offset(const uint8_t *code)
{
    if (BEGINS_WITH(code, "\x48\x89\xe5") || BEGINS_WITH(code, "\x48\x8b\xec")) /* mov %rsp, %rbp */
        return WORD;
    bool nothing_pushed = BEGINS_WITH(code, "\x55") ||             /* push %rbp */
                          BEGINS_WITH(code, "\xc3") ||             /* ret */
                          BEGINS_WITH(code, "\xf3\x0f\x1e\xfa") || /* endbr64 */
                          BEGINS_WITH(code, "\xff\x25") ||         /* jmp *slot(%rip) */
                          BEGINS_WITH(code, "\xf2\xff\x25");
    return nothing_pushed ? 0 : -1;
}

bool code_step_over_frameless(struct memory *memory, struct registers *registers)
{
    uint8_t code[5];
    memory_read_code(memory, registers->pc, code, sizeof(code));
    /* Python's perf trampolines end in "add $8, %rsp; ret", and have no other frame. */
    int offset = BEGINS_WITH(code, "\x48\x83\xc4\x08\xc3") ? WORD
                 : registers->is_return_address            ? -1
                                                           : return_address_offset(code);
    uintptr_t slot = registers->values[ARCH_SP] + offset, pc;
    if (offset < 0 || !memory_read(memory, slot, WORD, &pc) || !code_follows_call(memory, pc))
        return false;
    registers->pc = pc;
    registers->is_return_address = true;
    registers_set(registers, ARCH_SP, slot + WORD);
    return true;
}

/* What a prologue puts below the frame pointer: its pushes, and then a subtraction. */
static size_t fixed_frame_size(const struct memory *memory, uintptr_t function)
{
    uint8_t code[64];
    memory_read_code(memory, function, code, sizeof(code));
    const uint8_t *at = memmem(code, sizeof(code) / 2, "\x48\x89\xe5", 3);
    size_t size = 0;
    for (at = at ? at + 3 : NULL; at && at + 7 <= code + sizeof(code); at++) {
        if (BEGINS_WITH(at, "\x48\x83\xec")) /* sub $byte, %rsp */
            return size + at[3];
        if (BEGINS_WITH(at, "\x48\x83\xc4\x80")) /* add $-128, %rsp */
            return size + 128;
        if (BEGINS_WITH(at, "\x48\x81\xec")) /* sub $word, %rsp */
            return size + (at[3] | at[4] << 8 | at[5] << 16);
        if (at[0] == 0x53 || (at[0] == 0x41 && at[1] >= 0x54 && at[1] <= 0x57)) /* %rbx, %r12... */
            size += WORD;
        else if (at[0] == DIRECT_CALL)
            break;
    }
    return size;
}

static bool follows_call_of(const struct memory *memory, uintptr_t address, uintptr_t function)
{
    struct __attribute__((packed)) {
        uint8_t operation;
        int32_t distance;
    } call;
    /* Most words on a stack are too far from the function to be worth a system call. */
    return (intptr_t)(function - address) == (int32_t)(function - address) &&
           memory_read_code(memory, address - sizeof(call), &call, sizeof(call)) &&
           call.operation == DIRECT_CALL && address + call.distance == function;
}

/* Where the prologue says, any return address will do. A frame that is larger than that, as after
 * alloca(), may hold old ones, so then it has to be from a call of this very function. */
bool code_find_frame_pointer(struct memory *memory, uintptr_t function, struct registers *registers)
{
    enum { SEARCHED_BYTES = 16 << 10 };
    uintptr_t expected = registers->values[ARCH_SP] + fixed_frame_size(memory, function), address;
    for (uintptr_t fp = expected;
         fp < expected + SEARCHED_BYTES && memory_read(memory, fp + WORD, WORD, &address);
         fp += WORD) {
        if (fp == expected ? code_follows_call(memory, address)
                           : follows_call_of(memory, address, function)) {
            registers_set(registers, ARCH_FP, fp);
            return true;
        }
    }
    return false;
}
