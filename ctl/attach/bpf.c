#include "attach/bpf.h"

#include <linux/seccomp.h>
#include <stdbool.h>

enum { STEPS_MAX = 1 << 20 };

struct word {
    uint32_t value;
    bool known;
};

struct machine {
    size_t pc;
    struct word a, x, memory[BPF_MEMWORDS];
};

struct run {
    const struct sock_filter *filter;
    size_t length, steps;
    const struct bpf_call *call;
};

/* A word of struct seccomp_data, on a little-endian processor. */
static struct word load_data(const struct bpf_call *call, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return (struct word){(uint32_t)call->number, true};
    if (offset == offsetof(struct seccomp_data, arch))
        return (struct word){call->architecture, true};
    if (offset < offsetof(struct seccomp_data, args) || offset >= sizeof(struct seccomp_data))
        return (struct word){0};
    size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
    return (struct word){(uint32_t)(call->arguments[argument] >> (offset & 4 ? 32 : 0)),
                         call->known >> argument & 1};
}

static struct word load(const struct run *run, const struct machine *machine,
                        const struct sock_filter *step)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return load_data(run->call, step->k);
    case BPF_MEM:
        return machine->memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return (struct word){sizeof(struct seccomp_data), true};
    default:
        return (struct word){step->k, true};
    }
}

static struct word compute(unsigned operation, struct word left, struct word right)
{
    uint32_t a = left.value, b = right.value;
    const uint32_t results[16] = {
        [BPF_ADD >> 4] = a + b,         [BPF_SUB >> 4] = a - b,         [BPF_MUL >> 4] = a * b,
        [BPF_DIV >> 4] = b ? a / b : 0, [BPF_OR >> 4] = a | b,          [BPF_AND >> 4] = a & b,
        [BPF_LSH >> 4] = a << (b & 31), [BPF_RSH >> 4] = a >> (b & 31), [BPF_NEG >> 4] = -a,
        [BPF_XOR >> 4] = a ^ b,
    };
    /* libseccomp clears the upper half of a masked argument this way. */
    bool cleared = operation == BPF_AND && right.known && b == 0;
    return (struct word){results[operation >> 4], cleared || (left.known && right.known)};
}

static bool holds(unsigned test, uint32_t a, uint32_t b)
{
    return test == BPF_JEQ ? a == b : test == BPF_JGT ? a > b : test == BPF_JGE ? a >= b : a & b;
}

/* A tracer or a supervisor may let the call through, or fail it. A trap raises SIGSYS. */
static unsigned outcome_of(uint32_t result)
{
    enum { RET_USER_NOTIF = 0x7fc00000 };
    switch (result & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG:
        return OUTCOME_ALLOWED;
    case SECCOMP_RET_ERRNO:
    case SECCOMP_RET_TRACE:
    case RET_USER_NOTIF:
        return OUTCOME_ERROR;
    default:
        return OUTCOME_FATAL;
    }
}

/* Takes both ways of a test on an unknown word. */
static unsigned follow(struct run *run, struct machine machine)
{
    unsigned outcomes = 0;
    while (machine.pc < run->length && run->steps++ < STEPS_MAX) {
        const struct sock_filter *step = &run->filter[machine.pc++];
        unsigned kind = BPF_CLASS(step->code), operation = BPF_OP(step->code);
        struct word constant = {step->k, true};
        struct word operand = BPF_SRC(step->code) == BPF_X ? machine.x : constant;
        if (kind == BPF_RET) {
            struct word result = BPF_RVAL(step->code) == BPF_A ? machine.a : constant;
            return outcomes | (result.known ? outcome_of(result.value) : OUTCOME_FATAL);
        }
        if (kind == BPF_LD || kind == BPF_LDX) {
            *(kind == BPF_LD ? &machine.a : &machine.x) = load(run, &machine, step);
        } else if (kind == BPF_ST || kind == BPF_STX) {
            machine.memory[step->k % BPF_MEMWORDS] = kind == BPF_ST ? machine.a : machine.x;
        } else if (kind == BPF_ALU) {
            machine.a = compute(operation, machine.a, operand);
        } else if (kind == BPF_MISC) {
            machine.a = machine.x = BPF_MISCOP(step->code) == BPF_TAX ? machine.a : machine.x;
        } else if (operation == BPF_JA) {
            machine.pc += step->k;
        } else if (machine.a.known && operand.known) {
            machine.pc += holds(operation, machine.a.value, operand.value) ? step->jt : step->jf;
        } else {
            struct machine taken = machine;
            taken.pc += step->jt;
            outcomes |= follow(run, taken);
            machine.pc += step->jf;
        }
    }
    return outcomes | OUTCOME_FATAL;
}

unsigned bpf_outcomes(const struct sock_filter *filter, size_t length, const struct bpf_call *call)
{
    return follow(&(struct run){filter, length, 0, call},
                  (struct machine){.a.known = true, .x.known = true});
}
