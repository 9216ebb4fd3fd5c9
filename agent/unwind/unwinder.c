#include "unwind/unwinder.h"

#include "os/modules.h"
#include "os/unloading.h"
#include "unwind/expression.h"
#include "unwind/machine_code.h"
#include "unwind/step_cache.h"
#include "util/compiler.h"

enum { WORD = sizeof(uintptr_t), FRAME_BYTES_MAX = 1 << 20 };

enum outcome { STEPPED, OUTERMOST, STUCK };

struct cursor {
    struct registers registers; /* an unknown stack pointer still holds a lower bound */
    struct memory memory;
    uint64_t generation;
    bool uses_cache;
    bool missed_register; /* that a cached step may have dropped */
};

static struct step_cache cache LARGE;

/* A call may be its function's last instruction, so a return address may lie in the next. */
static uintptr_t instruction_of(const struct registers *registers)
{
    return registers->pc - registers->is_return_address;
}

/* Moves to a caller of which only these three registers are known. */
static void move_to(struct registers *registers, uintptr_t return_address, uintptr_t sp)
{
    registers->pc = arch_code_address(return_address);
    registers->is_return_address = true;
    registers->known &= (uint64_t)1 << ARCH_FP;
    registers_set(registers, ARCH_SP, sp);
}

static bool step_plainly(struct cursor *cursor, struct step step)
{
    struct registers *registers = &cursor->registers;
    unsigned base = step.kind == STEP_FROM_FP ? ARCH_FP : ARCH_SP;
    uintptr_t cfa = registers->values[base] + step.cfa_offset, return_address, fp;
    if (!registers_has(registers, base) || cfa <= registers->values[ARCH_SP] ||
        !memory_read(&cursor->memory, cfa + step.ra_offset, WORD, &return_address) ||
        (step.fp_offset && !memory_read(&cursor->memory, cfa + step.fp_offset, WORD, &fp)))
        return false;
    if (step.fp_offset)
        registers_set(registers, ARCH_FP, fp);
    move_to(registers, return_address, cfa);
    return true;
}

static bool find_cfa(struct cursor *cursor, const struct frame_info *info, uintptr_t *cfa)
{
    struct registers *registers = &cursor->registers;
    const struct row *row = &info->row;
    *cfa = 0;
    if (row->cfa_register == CFA_BY_EXPRESSION)
        return expression_evaluate(info->tables + row->cfa_operand, registers, &cursor->memory,
                                   cfa);
    if (registers_has(registers, row->cfa_register) ||
        (row->cfa_register == ARCH_FP &&
         code_find_frame_pointer(&cursor->memory, info->function, registers))) {
        *cfa = registers->values[row->cfa_register] + row->cfa_operand;
        return true;
    }
    /* After a step by frame pointer: that points to where this function saved its caller's. */
    *cfa = registers->values[ARCH_FP] - row->registers[ARCH_FP].operand;
    return row->cfa_register == ARCH_SP && registers_has(registers, ARCH_FP) &&
           row->registers[ARCH_FP].how == SAVED_AT_OFFSET;
}

static bool copy_register(const struct registers *registers, unsigned number, uintptr_t *value)
{
    if (registers_has(registers, number))
        *value = registers->values[number];
    return registers_has(registers, number);
}

static bool find_saved(struct cursor *cursor, const struct frame_info *info, unsigned number,
                       uintptr_t cfa, uintptr_t *value)
{
    const struct registers *registers = &cursor->registers;
    struct saved saved = info->row.registers[number];
    uintptr_t address = cfa + saved.operand;
    switch (saved.how) {
    case SAVED_UNCHANGED:
        return copy_register(registers, number, value);
    case SAVED_IN_REGISTER:
        return copy_register(registers, saved.operand, value);
    case SAVED_IS_OFFSET:
        *value = address;
        return true;
    case SAVED_AT_OFFSET:
        /* In an epilogue, tables still name the slots that were popped, which a copy lacks. */
        return memory_read(&cursor->memory, address, WORD, value) ||
               (address < registers->values[ARCH_SP] && !registers->is_return_address &&
                copy_register(registers, number, value));
    case SAVED_AT_EXPRESSION:
    case SAVED_IS_EXPRESSION:
        *value = cfa;
        return expression_evaluate(info->tables + saved.operand, registers, &cursor->memory,
                                   value) &&
               (saved.how == SAVED_IS_EXPRESSION ||
                memory_read(&cursor->memory, *value, WORD, value));
    default:
        return false;
    }
}

static bool step_by_row(struct cursor *cursor, const struct frame_info *info)
{
    const struct registers *callee = &cursor->registers;
    struct registers caller = {.is_return_address = !info->is_signal_frame};
    uintptr_t cfa, value;
    if (!find_cfa(cursor, info, &cfa))
        return false;
    for (unsigned number = 0; number < ARCH_REGISTERS; number++)
        if (find_saved(cursor, info, number, cfa, &value))
            registers_set(&caller, number, value);
    if (info->row.registers[ARCH_SP].how == SAVED_UNCHANGED)
        registers_set(&caller, ARCH_SP, cfa);
    /* Only a function that was interrupted can be without a frame. */
    if (!registers_has(&caller, info->return_register) || !registers_has(&caller, ARCH_SP) ||
        (callee->is_return_address && caller.values[ARCH_SP] == callee->values[ARCH_SP]))
        return false;
    caller.pc = arch_code_address(caller.values[info->return_register]);
    caller.known &= ~((uint64_t)1 << info->return_register); /* the call overwrote it */
    cursor->registers = caller;
    return true;
}

static bool is_next_frame(uintptr_t fp, uintptr_t lowest)
{
    return fp % WORD == 0 && fp - lowest < FRAME_BYTES_MAX;
}

/* The register may hold anything. So the record that it points to must lead to another, or to a
 * call: interpreters push return addresses that follow none. */
static bool step_by_frame_pointer(struct cursor *cursor)
{
    struct registers *registers = &cursor->registers;
    uintptr_t fp = registers->values[ARCH_FP], end = fp + 2 * (uintptr_t)WORD, next, address;
    if (!registers_has(registers, ARCH_FP) || !is_next_frame(fp, registers->values[ARCH_SP]) ||
        !memory_read(&cursor->memory, fp, WORD, &next) ||
        !memory_read(&cursor->memory, fp + WORD, WORD, &address) || !address ||
        !(is_next_frame(next, end) ||
          code_follows_call(&cursor->memory, arch_code_address(address))))
        return false;
    registers_set(registers, ARCH_FP, next);
    move_to(registers, address, end);
    registers->known &= ~((uint64_t)!ARCH_FRAME_RECORD_ENDS_FRAME << ARCH_SP);
    return true;
}

static bool step_without_tables(struct cursor *cursor)
{
    struct registers *registers = &cursor->registers;
    return code_step_over_sigreturn(&cursor->memory, registers) ||
           code_step_over_frameless(&cursor->memory, registers) || step_by_frame_pointer(cursor);
}

static enum outcome step_by_tables(struct cursor *cursor, uint64_t key)
{
    struct frame_info info;
    if (!cfi_find(instruction_of(&cursor->registers), &info))
        return step_without_tables(cursor) ? STEPPED : STUCK;
    struct step step = cfi_plain_step(&info);
    if (cursor->uses_cache)
        step_cache_put(&cache, key, step);
    if (step.kind == STEP_OUTERMOST)
        return OUTERMOST;
    /* Some kernels' tables for it leave out the function that was interrupted. */
    if ((info.is_signal_frame && code_step_over_sigreturn(&cursor->memory, &cursor->registers)) ||
        step_by_row(cursor, &info))
        return STEPPED;
    cursor->missed_register = step.kind == STEP_UNUSUAL;
    return STUCK;
}

static enum outcome step_outward(struct cursor *cursor)
{
    uint64_t key = instruction_of(&cursor->registers) + cursor->generation;
    struct step step = step_cache_get(&cache, key);
    if (cursor->registers.pc == unwind_context_end())
        return OUTERMOST;
    if (!cursor->uses_cache || step.kind == STEP_UNUSUAL)
        return step_by_tables(cursor, key);
    if (step.kind == STEP_OUTERMOST)
        return OUTERMOST;
    return step_plainly(cursor, step) ? STEPPED : step_by_tables(cursor, key);
}

static void walk(struct cursor *cursor, struct backtrace *trace, size_t capacity)
{
    enum outcome outcome = STEPPED;
    for (trace->depth = 0; outcome == STEPPED && trace->depth < capacity;) {
        trace->addresses[trace->depth++] = instruction_of(&cursor->registers) + 1;
        trace->has_interruption |= !cursor->registers.is_return_address;
        outcome = step_outward(cursor);
        if (outcome == STEPPED && !cursor->registers.pc)
            outcome = OUTERMOST;
        else if (outcome == STEPPED && cursor->registers.pc >> ARCH_ADDRESS_BITS)
            outcome = STUCK;
    }
    trace->truncated = outcome != OUTERMOST;
}

/* Cached steps restore only the frame pointer. The few frames that need another register, such as
 * the loader's for lazy binding, take a second walk without them. */
struct backtrace unwind(const struct registers *start, const struct stack_copy *copy,
                        uintptr_t *buffer, size_t capacity)
{
    struct backtrace trace = {.addresses = buffer, .depth = 1, .truncated = true};
    buffer[0] = instruction_of(start) + 1;
    if (copy && !unloading_hold_off())
        return trace;
    struct cursor cursor = {*start, {.copy = copy}, unloading_generation(), false, false};
    cursor.uses_cache = !unloading_in_progress();
    walk(&cursor, &trace, capacity);
    if (cursor.missed_register && cursor.uses_cache) {
        cursor.registers = *start;
        cursor.uses_cache = false;
        walk(&cursor, &trace, capacity);
    }
    if (copy)
        unloading_allow();
    return trace;
}

bool unwind_out_of_agent(struct registers *registers)
{
    struct cursor cursor = {.registers = *registers};
    for (int depth = 0; modules_is_agent(instruction_of(&cursor.registers)); depth++)
        if (depth == DEPTH_MAX || step_outward(&cursor) != STEPPED)
            return false;
    *registers = cursor.registers;
    return true;
}

static void never_run(void)
{
}

/* Threads that race here write the same values. */
uintptr_t unwind_context_end(void)
{
    static uintptr_t stack[32];
    static ucontext_t context = {.uc_stack = {.ss_sp = stack, .ss_size = sizeof(stack)}};
    static _Atomic uintptr_t end;
    if (UNLIKELY(!end)) {
        makecontext(&context, never_run, 0);
        end = arch_context_return(&context);
    }
    return end;
}
