/* Seccomp filters, judged with arguments that are only partly known. */
#include <errno.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "attach/bpf.h"

#include <cmocka.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define LENGTH(filter) (sizeof(filter) / sizeof(*(filter)))

static void test_an_unknown_argument_takes_both_ways(void **unused)
{
    (void)unused;
    const struct sock_filter filter[] = {
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 7, 1, 0),
        RETURN(SECCOMP_RET_ERRNO | ENOSYS),
        LOAD(args[2]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 6),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 6, 0, 1),
        RETURN(SECCOMP_RET_KILL_PROCESS),
        RETURN(SECCOMP_RET_ALLOW),
    };
    const struct {
        struct bpf_call call;
        unsigned outcomes;
    } cases[] = {
        {{.number = 8}, OUTCOME_ERROR},
        {{.number = 7}, OUTCOME_ALLOWED | OUTCOME_FATAL},
        {{.number = 7, .known = 4, .arguments[2] = 5}, OUTCOME_ALLOWED},
        {{.number = 7, .known = 4, .arguments[2] = 7}, OUTCOME_FATAL},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(bpf_outcomes(filter, LENGTH(filter), &cases[i].call), cases[i].outcomes);
    assert_int_equal(bpf_outcomes(filter, 1, &cases[0].call), OUTCOME_FATAL);
}

static unsigned pick(unsigned count)
{
    static unsigned seed = 1;
    return (unsigned)rand_r(&seed) % count;
}

static struct sock_filter random_step(unsigned steps_left)
{
    static const unsigned tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    static const unsigned operations[] = {BPF_ADD, BPF_AND, BPF_OR, BPF_RSH, BPF_XOR};
    const struct sock_filter choices[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 16 + 4 * pick(12)),
        BPF_STMT(BPF_ALU | operations[pick(5)] | (pick(2) ? BPF_X : BPF_K), pick(4)),
        BPF_STMT(BPF_MISC | (pick(2) ? BPF_TAX : BPF_TXA), 0),
        BPF_JUMP(BPF_JMP | tests[pick(4)] | BPF_K, pick(4), pick(steps_left), pick(steps_left)),
    };
    return choices[pick(LENGTH(choices))];
}

static void test_knowing_less_never_hides_an_outcome(void **unused)
{
    (void)unused;
    enum { STEPS = 12 };
    struct sock_filter filter[] = {[STEPS] = RETURN(SECCOMP_RET_ALLOW),
                                   RETURN(SECCOMP_RET_ERRNO | EPERM),
                                   RETURN(SECCOMP_RET_TRAP)};
    for (int round = 0; round < 20000; round++) {
        for (unsigned i = 0; i < STEPS; i++)
            filter[i] = random_step(LENGTH(filter) - i - 1);
        struct bpf_call call = {.known = 63};
        for (size_t i = 0; i < LENGTH(call.arguments); i++)
            call.arguments[i] = (uint64_t)pick(4) << 32 | pick(4);
        unsigned exact = bpf_outcomes(filter, LENGTH(filter), &call);
        assert_int_equal(__builtin_popcount(exact), 1);
        call.known = pick(64);
        assert_true(bpf_outcomes(filter, LENGTH(filter), &call) & exact);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_an_unknown_argument_takes_both_ways),
        cmocka_unit_test(test_knowing_less_never_hides_an_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
