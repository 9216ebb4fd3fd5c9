/* The unwinder, from registers of every origin, on stacks that are known and on rubbish. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <alloca.h>
#include <cmocka.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "unwind/expression.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"

#define KEPT static __attribute__((noipa))

enum { CAPACITY = 64, SAMPLES = 3000 };

static uintptr_t outer_return; /* an address that every stack under test has to hold */
static uintptr_t stack_top;
static volatile int samples, whole, whole_from_copy;

KEPT void *use(void *pointer)
{
    return pointer;
}

static bool is_right(struct backtrace trace)
{
    for (size_t i = 0; i < trace.depth; i++)
        if (trace.addresses[i] == outer_return)
            return !trace.truncated;
    return false;
}

/* Like perf's, the copy has nothing below the stack pointer. */
static struct backtrace unwind_copy(const struct registers *registers, uintptr_t *buffer)
{
    static char bytes[1 << 17];
    uintptr_t sp = registers->values[ARCH_SP];
    struct stack_copy copy = {sp, memcpy(bytes, (void *)sp, stack_top - sp), stack_top - sp, NULL,
                              NULL};
    return unwind(registers, &copy, buffer, CAPACITY);
}

static void take_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    uintptr_t buffer[CAPACITY];
    struct registers interrupted = registers_of_context(context);
    struct registers in_handler = registers_of_caller(CALLER());
    if (!outer_return)
        return;
    samples++;
    whole +=
        is_right(unwind(&interrupted, NULL, buffer, CAPACITY)) && buffer[0] == interrupted.pc + 1 &&
        is_right(unwind(&in_handler, NULL, buffer, CAPACITY)) && buffer[1] == interrupted.pc + 1;
    whole_from_copy += is_right(unwind_copy(&interrupted, buffer));
}

KEPT void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    use(aligned);
    use(alloca(size));
}

/* Spends its time in prologues, epilogues, leaves, the PLT and the vDSO. */
KEPT void run_until_sampled(void)
{
    struct timespec now;
    outer_return = (uintptr_t)__builtin_return_address(0);
    while (samples < SAMPLES) {
        realigned(16 + samples % 64);
        clock_gettime(CLOCK_MONOTONIC, &now);
        use((void *)strlen(use("")));
    }
    outer_return = 0;
}

static void any_interrupted_instruction_leads_to_the_callers(void **state)
{
    (void)state;
    timer_t timer;
    struct itimerspec often = {{0, 100000}, {0, 100000}};
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO},
              NULL);
    assert_int_equal(timer_create(CLOCK_MONOTONIC, NULL, &timer), 0);
    timer_settime(timer, 0, &often, NULL);
    run_until_sampled();
    timer_delete(timer);
    assert_int_equal(whole, samples);
    assert_int_equal(whole_from_copy, samples);
}

KEPT bool unwinds_from_sp_and_pc(void)
{
    uintptr_t buffer[CAPACITY];
    struct registers all = registers_of_caller(CALLER());
    struct registers two = registers_of_sp_and_pc(all.values[ARCH_SP], all.pc);
    return is_right(unwind_copy(&two, buffer));
}

KEPT __attribute__((optimize("no-omit-frame-pointer"))) bool with_frame_pointer(void)
{
    char space[200] = "";
    outer_return = (uintptr_t)__builtin_return_address(0);
    return use(space) && unwinds_from_sp_and_pc() && use(space);
}

KEPT bool with_variable_frame(size_t size)
{
    outer_return = (uintptr_t)__builtin_return_address(0);
    return use(memset(alloca(size), 0, size)) && unwinds_from_sp_and_pc() && use(&size);
}

static void a_missing_frame_pointer_is_worked_out(void **state)
{
    (void)state;
    assert_true(with_frame_pointer());
    if (ARCH_FRAME_RECORD_ENDS_FRAME)
        assert_true(with_variable_frame(400));
}

static void rubbish_never_faults(void **state)
{
    (void)state;
    size_t page = getpagesize(), words = page / sizeof(uintptr_t);
    char *area = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uintptr_t *stack = (uintptr_t *)(area + page), buffer[CAPACITY];
    mprotect(stack, page, PROT_READ | PROT_WRITE);
    const uintptr_t bases[] = {0, (uintptr_t)area, (uintptr_t)qsort, (uintptr_t)unwind, -8192UL};
    size_t frames = 0;
    srandom(1);
    for (int round = 0; round < 5000; round++) {
        for (size_t i = 0; i < words; i++)
            stack[i] =
                bases[random() % COUNT_OF(bases)] + (random() % (3 * page) & -(1 + i % 2 * 7));
        struct registers registers = {.pc = stack[0]};
        for (unsigned i = 0; i < ARCH_REGISTERS; i++)
            registers_set(&registers, i, stack[i + 1]);
        registers_set(&registers, ARCH_SP, (uintptr_t)&stack[random() % words]);
        struct stack_copy copy = {(uintptr_t)stack, stack, page, NULL, NULL};
        frames += unwind(&registers, round % 2 ? &copy : NULL, buffer, CAPACITY).depth;
    }
    assert_true(frames > 6000);
}

static void expressions_give_their_values_or_fail(void **state)
{
    (void)state;
    static const struct {
        uint8_t block[16];
        bool valid;
        intptr_t value;
    } cases[] = {
        {{3, 0x09, 0xfe, 0x22}, true, 98},        /* -2, plus */
        {{4, 0x31, 0x32, 0x17, 0x1c}, true, 99},  /* 1, 2, rotate, minus */
        {{3, 0x37, 0x16, 0x1c}, true, -93},       /* 7, swap, minus */
        {{5, 0x31, 0x28, 1, 0, 0x1f}, true, 100}, /* a branch over "negate" */
        {{6, 0x70 + ARCH_SP, 8, 0x33, 0x24, 0x37, 0x1d}, true, (4096 + 8) * 8 % 7},
        {{2, 0x30, 0x1b}, false, 0},       /* division by zero */
        {{3, 0x2f, 0xfd, 0xff}, false, 0}, /* an endless loop */
        {{1, 0x06}, false, 0},             /* a read at 100 */
        {{2, 0x70, 0}, false, 0},          /* an unknown register */
        {{2, 0x13, 0x13}, false, 0},       /* an empty stack */
    };
    struct registers registers = registers_of_sp_and_pc(4096, 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uintptr_t value = 100;
        bool valid = expression_evaluate(cases[i].block, &registers, &(struct memory){0}, &value);
        assert_int_equal(valid, cases[i].valid);
        assert_int_equal(valid ? value : 0, cases[i].value);
    }
}

static void equal_stacks_get_one_node(void **state)
{
    (void)state;
    uint32_t nodes[2000];
    assert_true(tables_begin());
    for (size_t i = 0; i < 2 * COUNT_OF(nodes); i++) {
        size_t number = i % COUNT_OF(nodes);
        uintptr_t addresses[] = {4096 + number, 4096 + number % 7};
        uint32_t node = stacks_intern((struct backtrace){.addresses = addresses, .depth = 2});
        assert_int_equal(locations_at(stacks_node(node)->location)->return_address, addresses[0]);
        assert_true(i == number || node == nodes[number]);
        nodes[number] = node;
    }
    assert_int_equal(stacks_node_count(), NODE_FIRST + COUNT_OF(nodes) + 7);
}

int main(int argc, char **argv)
{
    (void)argc;
    stack_top = (uintptr_t)argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_interrupted_instruction_leads_to_the_callers),
        cmocka_unit_test(a_missing_frame_pointer_is_worked_out),
        cmocka_unit_test(rubbish_never_faults),
        cmocka_unit_test(expressions_give_their_values_or_fail),
        cmocka_unit_test(equal_stacks_get_one_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
