#include <cpuid.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/patch.h"
#include "os/x86_instruction.h"
#include "util/compiler.h"

enum {
    PAGE = 4096,
    JUMP_SIZE = PATCH_SIZE,
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    SHORT_BRANCH = 0x70
};

/* patch_common() finds the handler and the context by these offsets. */
struct thunk { // NOLINT(clang-analyzer-optin.performance.Padding): the counter has its own page
    uint8_t code[128];
    void *handler, *context;
    patch_handler *inner_handler;
    void *inner_context, *common;
    uintptr_t return_address;
    _Alignas(PAGE) _Atomic uint64_t counter;
};

/* A thunk pushes the frame pointer and calls this. Its unwind rules lead past the thunk. */
HIDDEN void patch_common(void);
__asm__(".pushsection .text\n"
        ".globl patch_common\n"
        ".hidden patch_common\n"
        ".type patch_common, @function\n"
        "patch_common:\n"
        ".cfi_startproc\n"
        ".cfi_def_cfa_offset 24\n"
        ".cfi_offset %rbp, -16\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 32\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "sub $336, %rsp\n"
        "and $-16, %rsp\n"
        ".set .Lslot, 0\n"
        ".irp each, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
        "mov %\\each, .Lslot(%rsp)\n"
        ".set .Lslot, .Lslot + 8\n"
        ".endr\n"
        ".irp each, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "movaps %xmm\\each, 80 + 16 * \\each(%rsp)\n"
        ".endr\n"
        "mov 8(%rbp), %rax\n"
        "and $-4096, %rax\n"
        "mov %rsp, %rdi\n"
        "lea 16(%rbp), %rsi\n"
        "mov 136(%rax), %rdx\n"
        "call *128(%rax)\n"
        ".set .Lslot, 0\n"
        ".irp each, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"
        "mov .Lslot(%rsp), %\\each\n"
        ".set .Lslot, .Lslot + 8\n"
        ".endr\n"
        ".irp each, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "movaps 80 + 16 * \\each(%rsp), %xmm\\each\n"
        ".endr\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 24\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size patch_common, . - patch_common\n"
        ".popsection");

/* A handler may call the C library, whose string functions use AVX and AVX-512 registers. */
static void call_keeping_vectors(struct patch_registers *registers, const uintptr_t *frame,
                                 void *context)
{
    enum { AVX_AND_AVX512 = 0xe4, HEADER_AT = 512, HEADER_SIZE = 64, AREA_SIZE = 2688 };
    const struct thunk *thunk = context;
    _Alignas(64) uint8_t area[AREA_SIZE];
    __builtin_memset(area + HEADER_AT, 0, HEADER_SIZE);
    __asm__ volatile("xsave %0" : "+m"(area) : "a"(AVX_AND_AVX512), "d"(0) : "memory");
    thunk->inner_handler(registers, frame, thunk->inner_context);
    __asm__ volatile("xrstor %0" : : "m"(area), "a"(AVX_AND_AVX512), "d"(0) : "memory");
}

/* Not by __builtin_cpu_supports(), whose constructor would cost every process a dozen CPUIDs. In a
 * virtual machine each one traps. */
static bool has_avx(void)
{
    unsigned unused, features = 0;
    __get_cpuid(1, &unused, &unused, &features, &unused);
    return (features & bit_OSXSAVE) && (features & bit_AVX);
}

static void set_handler(struct thunk *thunk, const struct patch *patch)
{
    bool keeps_vectors = patch->style != PATCH_REPLACE && !patch->calls_library && has_avx();
    thunk->handler = keeps_vectors ? (void *)call_keeping_vectors : patch->handler;
    thunk->context = keeps_vectors ? thunk : patch->context;
    thunk->inner_handler = patch->handler;
    thunk->inner_context = patch->context;
    thunk->common = patch_common;
}

/* Below the function, where the break won't want to grow, and near enough for a 32-bit distance. */
static struct thunk *map_thunk(uintptr_t function)
{
    enum { FIRST_STEP = 2 * PAGE, TRIES = 4096, REACH = 1 << 30, LOWEST = 1 << 16 };
    uintptr_t wanted = function & -(uintptr_t)PAGE;
    for (size_t tries = 0, step = FIRST_STEP;
         tries < TRIES && wanted >= LOWEST + step && function - wanted < REACH; tries++) {
        wanted -= step;
        step += tries % 16 == 15 ? FIRST_STEP : 0;
        long got = syscall(SYS_mmap, wanted, sizeof(struct thunk), (long)(PROT_READ | PROT_WRITE),
                           (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
        if ((uintptr_t)got == wanted)
            return (struct thunk *)wanted;
        if (got == -1)
            break;
        syscall(SYS_munmap, got, sizeof(struct thunk));
    }
    return NULL;
}

struct assembler {
    uint8_t *at;
    bool too_far;
};

static void put(struct assembler *assembler, const void *bytes, size_t size)
{
    assembler->at = mempcpy(assembler->at, bytes, size);
}

static void set_distance(struct assembler *assembler, uint8_t *place, uintptr_t target)
{
    intptr_t distance = (intptr_t)(target - (uintptr_t)assembler->at);
    assembler->too_far |= distance != (int32_t)distance;
    memcpy(place, &distance, sizeof(int32_t));
}

/* An instruction that ends in the distance to a target. */
static void put_relative(struct assembler *assembler, const char *opcode, uintptr_t target)
{
    put(assembler, opcode, strlen(opcode));
    assembler->at += sizeof(int32_t);
    set_distance(assembler, assembler->at - sizeof(int32_t), target);
}

/* A call must still return to the function, whose unwind rules the thunk lacks. Being as long as
 * the jump, it is the last to move. */
static bool move_instruction(struct assembler *assembler, struct thunk *thunk, const uint8_t *code,
                             struct x86_instruction instruction)
{
    uint8_t opcode = code[instruction.opcode_at], *start = assembler->at;
    uintptr_t target = x86_target(code, instruction);
    if (instruction.is_indirect_call)
        return false;
    if (opcode == CALL) {
        thunk->return_address = (uintptr_t)code + instruction.length;
        put_relative(assembler, "\xff\x35", (uintptr_t)&thunk->return_address); /* push */
    }
    if (opcode == CALL || opcode == SHORT_JUMP) {
        put_relative(assembler, "\xe9", target);
    } else if ((opcode & 0xf0) == SHORT_BRANCH) {
        put_relative(assembler, (char[]){0x0f, (char)(opcode + 0x10), 0}, target);
    } else {
        put(assembler, code, instruction.length);
        if (instruction.relative_size == 1)
            return false;
        if (instruction.relative_at)
            set_distance(assembler, start + instruction.relative_at, target);
    }
    return true;
}

static void put_entry(struct assembler *assembler, struct thunk *thunk, enum patch_style style)
{
    if (style == PATCH_COUNT) {
        put_relative(assembler, "\xf0\x48\xff\x05", (uintptr_t)&thunk->counter); /* lock incq */
    } else if (style == PATCH_REPLACE) {
        put_relative(assembler, "\x4c\x8b\x05", (uintptr_t)&thunk->context); /* mov to %r8 */
        put_relative(assembler, "\xff\x25", (uintptr_t)&thunk->handler);     /* jmp */
    } else {
        put_relative(assembler, "\x55\xff\x15", (uintptr_t)&thunk->common); /* push %rbp; call */
        put(assembler, "\x5d\xc3", style == PATCH_OBSERVE ? 1 : 2);         /* pop %rbp; ret */
    }
}

/* A simple allocator's free may be empty. Compilers fill the gap to the next function with no-ops.
 */
static void take_in_padding(struct patch *patch)
{
    while (patch->function % 16 == 0 && patch->size > 0 && patch->size < JUMP_SIZE) {
        const uint8_t *code = (const uint8_t *)patch->function + patch->size;
        struct x86_instruction instruction = x86_decode(code);
        const uint8_t *opcode = code + instruction.opcode_at;
        if (opcode[0] != 0x90 && opcode[0] != 0xcc && (opcode[0] != 0x0f || opcode[1] != 0x1f))
            return;
        patch->size += instruction.length;
    }
}

/* Returns NULL, or why the function can't be patched. */
static const char *inspect(struct patch *patch)
{
    const uint8_t *start = (const uint8_t *)patch->function;
    if (patch->size < JUMP_SIZE && patch->style == PATCH_REPLACE_SAVING)
        take_in_padding(patch);
    if (patch->size < JUMP_SIZE)
        return "it is too short";
    if (start[0] == 0xcc)
        return "it has a breakpoint";
    patch->moved_size = 0;
    for (const uint8_t *code = start; code < start + patch->size;) {
        struct x86_instruction instruction = x86_decode(code);
        if (instruction.length == 0)
            return "it has an unknown instruction";
        if (code < start + JUMP_SIZE)
            patch->moved_size += instruction.length;
        uintptr_t offset = x86_target(code, instruction) - patch->function;
        bool is_recursion = offset == 0 && code[instruction.opcode_at] == CALL;
        if (instruction.is_branch && offset < JUMP_SIZE && !is_recursion)
            return "it jumps into its first bytes";
        code += instruction.length;
    }
    return NULL;
}

static const char *fill_thunk(struct patch *patch, struct thunk *thunk)
{
    struct assembler assembler = {thunk->code, false};
    const uint8_t *code = (const uint8_t *)patch->function, *end = code + patch->moved_size;
    set_handler(thunk, patch);
    put_entry(&assembler, thunk, patch->style);
    patch->original = assembler.at;
    patch->counter = &thunk->counter;
    for (; code < end; code += x86_decode(code).length)
        if (!move_instruction(&assembler, thunk, code, x86_decode(code)))
            return "its first instructions can't be moved";
    put_relative(&assembler, "\xe9", (uintptr_t)end);
    if (assembler.too_far)
        return "its first instructions refer to something too far away";
    if (mprotect(thunk, PAGE, PROT_READ | PROT_EXEC) != 0)
        return "the process may not make memory executable";

    struct __attribute__((packed)) {
        uint8_t opcode;
        int32_t distance;
    } jump = {JUMP, (int32_t)((uintptr_t)thunk - patch->function - JUMP_SIZE)};
    memcpy(&patch->bytes[0], (const void *)patch->function, JUMP_SIZE);
    memcpy(&patch->bytes[1], &jump, JUMP_SIZE);
    return NULL;
}

bool patch_prepare(struct patch *patch, struct failure *failure)
{
    const char *problem = inspect(patch);
    struct thunk *thunk = problem ? NULL : map_thunk(patch->function);
    problem = problem ? problem
              : thunk ? fill_thunk(patch, thunk)
                      : "there is no free memory near it";
    if (problem && thunk)
        syscall(SYS_munmap, thunk, sizeof(*thunk));
    return !problem || fail_with(failure, "cannot patch %s safely: %s", patch->name, problem);
}
