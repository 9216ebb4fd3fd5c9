#include "unwind/expression.h"

#include "unwind/bytes.h"

/* From DWARF 5, section 7.7.1. */
enum {
    OP_ADDRESS = 0x03,
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then signed and unsigned by turns, of 1, 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU,
    OP_CONSTS,
    OP_DUP,
    OP_DROP,
    OP_OVER,
    OP_PICK,
    OP_SWAP,
    OP_ROT,
    OP_ABS = 0x19,
    OP_AND,
    OP_DIV,
    OP_MINUS,
    OP_MOD,
    OP_MUL,
    OP_NEG,
    OP_NOT,
    OP_OR,
    OP_PLUS,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_SHR,
    OP_SHRA,
    OP_XOR,
    OP_BRANCH,
    OP_EQ,
    OP_GE,
    OP_GT,
    OP_LE,
    OP_LT,
    OP_NE,
    OP_SKIP,
    OP_LITERAL0 = 0x30,
    OP_LITERAL31 = 0x4f,
    OP_BASE_REGISTER0 = 0x70,
    OP_BASE_REGISTER31 = 0x8f,
    OP_BASE_REGISTER = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

enum { STACK_MAX = 16, OPERATIONS_MAX = 256 };

struct evaluator {
    const uint8_t *at;
    const struct registers *registers;
    struct memory *memory;
    uintptr_t stack[STACK_MAX];
    size_t depth;
    bool failed;
};

static void push(struct evaluator *e, uintptr_t value)
{
    e->failed |= e->depth == STACK_MAX;
    if (!e->failed)
        e->stack[e->depth++] = value;
}

static uintptr_t peek(struct evaluator *e, size_t below_top)
{
    e->failed |= below_top >= e->depth;
    return e->failed ? 0 : e->stack[e->depth - 1 - below_top];
}

static uintptr_t pop(struct evaluator *e)
{
    uintptr_t value = peek(e, 0);
    e->depth -= !e->failed;
    return value;
}

/* Moves the top value down, below the `count` that follow it. */
static void sink(struct evaluator *e, size_t count)
{
    uintptr_t top = peek(e, 0);
    peek(e, count);
    if (e->failed)
        return;
    uintptr_t *lowest = &e->stack[e->depth - 1 - count];
    memmove(lowest + 1, lowest, count * sizeof(*lowest));
    *lowest = top;
}

static uintptr_t read_constant(struct evaluator *e, uint8_t code)
{
    size_t size = (size_t)1 << (code - OP_CONST1U) / 2, spare_bits = 64 - 8 * size;
    uint64_t value = read_fixed(&e->at, size);
    return code % 2 ? (uintptr_t)((int64_t)(value << spare_bits) >> spare_bits) : value;
}

static uintptr_t register_plus_offset(struct evaluator *e, uint64_t number)
{
    int64_t offset = read_signed(&e->at);
    if (number == ARCH_PC)
        return e->registers->pc + offset;
    e->failed |= !registers_has(e->registers, number);
    return e->failed ? 0 : e->registers->values[number] + offset;
}

static uintptr_t load(struct evaluator *e, size_t size)
{
    uintptr_t address = pop(e), value = 0;
    e->failed |= size > sizeof(value) || !memory_read(e->memory, address, size, &value);
    return value;
}

static uintptr_t combine(struct evaluator *e, uint8_t code)
{
    uintptr_t right = pop(e), left = pop(e);
    intptr_t signed_left = (intptr_t)left, signed_right = (intptr_t)right;
    switch (code) {
    // clang-format off
    case OP_AND: return left & right;
    case OP_OR: return left | right;
    case OP_XOR: return left ^ right;
    case OP_PLUS: return left + right;
    case OP_MINUS: return left - right;
    case OP_MUL: return left * right;
    case OP_SHL: return right < 64 ? left << right : 0;
    case OP_SHR: return right < 64 ? left >> right : 0;
    case OP_SHRA: return signed_left >> (right < 64 ? right : 63);
    case OP_EQ: return left == right;
    case OP_NE: return left != right;
    case OP_GE: return signed_left >= signed_right;
    case OP_GT: return signed_left > signed_right;
    case OP_LE: return signed_left <= signed_right;
    case OP_LT: return signed_left < signed_right;
    // clang-format on
    default:
        if (code == OP_MOD && right)
            return left % right;
        if (code == OP_DIV && right)
            return signed_right == -1 ? -left : (uintptr_t)(signed_left / signed_right);
        e->failed = true;
        return 0;
    }
}

/* The operations that leave a new value on top. */
static uintptr_t compute(struct evaluator *e, uint8_t code)
{
    switch (code) {
    case OP_LITERAL0 ... OP_LITERAL31:
        return code - OP_LITERAL0;
    case OP_CONST1U ... OP_CONST8S:
        return read_constant(e, code);
    case OP_ADDRESS:
        return read_fixed(&e->at, sizeof(uintptr_t));
    case OP_CONSTU:
    case OP_CONSTS:
        return read_leb(&e->at, code == OP_CONSTS);
    case OP_BASE_REGISTER0 ... OP_BASE_REGISTER31:
        return register_plus_offset(e, code - OP_BASE_REGISTER0);
    case OP_BASE_REGISTER:
        return register_plus_offset(e, read_unsigned(&e->at));
    case OP_DEREF:
        return load(e, sizeof(uintptr_t));
    case OP_DEREF_SIZE:
        return load(e, *e->at++);
    case OP_DUP:
    case OP_OVER:
        return peek(e, code == OP_OVER);
    case OP_PICK:
        return peek(e, *e->at++);
    case OP_ABS:
        return (intptr_t)peek(e, 0) < 0 ? -pop(e) : pop(e);
    case OP_NEG:
        return -pop(e);
    case OP_NOT:
        return ~pop(e);
    case OP_PLUS_UCONST:
        return pop(e) + read_unsigned(&e->at);
    default:
        return combine(e, code);
    }
}

static void execute(struct evaluator *e, uint8_t code)
{
    if (code == OP_SKIP || code == OP_BRANCH) {
        int16_t distance = (int16_t)read_fixed(&e->at, sizeof(distance));
        e->at += code == OP_SKIP || pop(e) ? distance : 0;
    } else if (code == OP_SWAP || code == OP_ROT) {
        sink(e, code == OP_SWAP ? 1 : 2);
    } else if (code == OP_DROP) {
        pop(e);
    } else if (code != OP_NOP) {
        push(e, compute(e, code));
    }
}

bool expression_evaluate(const uint8_t *block, const struct registers *registers,
                         struct memory *memory, uintptr_t *value)
{
    uint64_t length = read_unsigned(&block);
    struct evaluator e = {block, registers, memory, {*value}, 1, false};
    for (int i = 0; i < OPERATIONS_MAX && !e.failed && e.at >= block && e.at < block + length; i++)
        execute(&e, *e.at++);
    *value = pop(&e);
    return !e.failed && e.at == block + length;
}
