/* A stack's code is a row of tests, and an end. Each finishes with the 32-bit distance of a jump.
 * It is entered like a function, so the hook's return address is at the stack pointer. */
#include <string.h>

#include "profilers/heap/stack_assembly.h"

#define SPACE_BYTES 0x200000
#define TEXT_OF(macro) TEXT(macro)
#define TEXT(word) #word

enum { SIDE_EXITS_MAX = 24, DISTANCE = sizeof(int32_t) };

/* Being one function without a frame, it can be unwound by anyone, from any instruction. */
extern HIDDEN uint8_t proofs_of_hot_stacks[];
__asm__(".pushsection .bss.zzz_large_code, \"aw\", @nobits\n"
        ".balign 4096\n"
        ".globl proofs_of_hot_stacks\n"
        ".hidden proofs_of_hot_stacks\n"
        ".type proofs_of_hot_stacks, @function\n"
        "proofs_of_hot_stacks:\n"
        ".cfi_startproc\n"
        ".skip " TEXT_OF(SPACE_BYTES) "\n"
                                      ".cfi_endproc\n"
                                      ".size proofs_of_hot_stacks, . - proofs_of_hot_stacks\n"
                                      ".popsection");

struct assembly_space assembly_space(void)
{
    return (struct assembly_space){proofs_of_hot_stacks, SPACE_BYTES};
}

/* The second byte tells the kinds apart. */
enum kind { SP = 0xfc, FP = 0xfd, NEAR_SLOT = 0x7c, FAR_SLOT = 0xbc, SIZE = 0x8d, END = 0xb9 };

static size_t length_of(const uint8_t *code)
{
    switch (code[1]) {
    case NEAR_SLOT:
        return 14;
    case FAR_SLOT:
        return 17;
    case SIZE:
        return 19;
    case END:
        return 21;
    default:
        return 12;
    }
}

#define WORD32(word) \
    (uint8_t)(word), (uint8_t)((word) >> 8), (uint8_t)((word) >> 16), (uint8_t)((word) >> 24)
#define JNE 0x0f, 0x85, 0, 0, 0, 0
#define PUT(assembly, ...) put(assembly, (const uint8_t[]){__VA_ARGS__})

static void put(struct assembly *assembly, const uint8_t *code)
{
    memcpy(assembly->bytes + assembly->size, code, length_of(code));
    assembly->size += length_of(code);
}

/* A proof has the caller's frame pointer in the slot below the return address, where the function
 * that walked has saved it. This code saves nothing, so it finds that value in the register. */
static void put_check(struct assembly *assembly, const void *slot, uint32_t value)
{
    intptr_t offset = (const char *)slot - (const char *)&assembly->stack->caller.frame[1];
    if (offset < 0)
        PUT(assembly, 0x81, FP, WORD32(value), JNE); /* cmp $value, %ebp */
    else if (offset <= INT8_MAX)
        PUT(assembly, 0x81, NEAR_SLOT, 0x24, offset, WORD32(value), JNE); /* cmpl $value, (%rsp) */
    else
        PUT(assembly, 0x81, FAR_SLOT, 0x24, WORD32(offset), WORD32(value), JNE);
}

/* Slots are read relative to the stack pointer, but a frame pointer is an absolute address. So a
 * stack that is walked by one has its slots at these offsets only with this stack pointer. */
static bool depends_on_sp(const struct walker *walker)
{
    for (const struct frame *frame = walker->innermost; frame != walk_root(walker); frame++)
        if (frame->fp)
            return true;
    return false;
}

static void put_stack(struct assembly *assembly, const struct hot_stack *stack)
{
    const struct walker *walker = stack->walker;
    const uintptr_t *return_address = &stack->caller.frame[1];
    put_check(assembly, return_address, *return_address);
    if (depends_on_sp(walker))
        PUT(assembly, 0x81, SP, WORD32((uintptr_t)return_address), JNE); /* cmp $sp, %esp */
    for (const struct check *check = walker->first_check, *end = walk_proof_end(walker);
         check < end; check++)
        put_check(assembly, check->slot, check->value);

    /* lea -smallest(%rsi), %rax; cmp $range, %rax; ja */
    PUT(assembly, 0x48, SIZE, 0x86, WORD32(-stack->smallest), 0x48, 0x3d,
        WORD32(stack->largest - stack->smallest), 0x0f, 0x87, 0, 0, 0, 0);
    /* mov $site, %rcx; mov $site_id, %r8d; jmp */
    uintptr_t site = (uintptr_t)site_at(stack->site);
    PUT(assembly, 0x48, END, WORD32(site), WORD32(site >> 32), 0x41, 0xb8, WORD32(stack->site),
        0xe9, 0, 0, 0, 0);
}

static uint8_t *target_of(uint8_t *jump)
{
    int32_t distance;
    memcpy(&distance, jump, DISTANCE);
    return jump + DISTANCE + distance;
}

bool assembly_make(struct assembly *assembly, const struct hot_stack *stack, count_unproven *root)
{
    if (walk_root(stack->walker)[-1].sp - stack->caller.sp > INT32_MAX / 2)
        return false;
    assembly->stack = stack;
    assembly->size = 0;
    assembly->jump = NULL;
    put_stack(assembly, stack);

    const uint8_t *wanted = assembly->bytes;
    uint8_t *there = (void *)root;
    for (size_t side_exits = 0; there != (void *)stack->otherwise;) {
        size_t length = length_of(there);
        if (there[1] == END || wanted[1] == END)
            return false;
        if (there[1] == wanted[1] && memcmp(there, wanted, length - DISTANCE) == 0) {
            there += length;
            wanted += length;
        } else if (++side_exits > SIDE_EXITS_MAX) {
            return false;
        } else {
            assembly->jump = there + length - DISTANCE;
            there = target_of(assembly->jump);
        }
    }
    assembly->size -= wanted - assembly->bytes;
    memmove(assembly->bytes, wanted, assembly->size);
    return true;
}

void assembly_place_at(struct assembly *assembly, const uint8_t *start)
{
    const struct hot_stack *stack = assembly->stack;
    for (size_t end = 0; end < assembly->size;) {
        const uint8_t *code = assembly->bytes + end;
        end += length_of(code);
        uintptr_t target = code[1] == END ? (uintptr_t)stack->then : (uintptr_t)stack->otherwise;
        int32_t distance = (int32_t)(target - (uintptr_t)(start + end));
        memcpy(assembly->bytes + end - DISTANCE, &distance, DISTANCE);
    }
    assembly->distance = (int32_t)((uintptr_t)start - (uintptr_t)assembly->jump - DISTANCE);
}
