/* Whatever a program does with a signal that the agent has taken, it sees what it would alone. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "control/dispositions.h"
#include "os/process.h"
#include "util/hash.h"

/* The kernel's own answers for the first are the reference. Both are ignored by default. */
enum { PLAIN = SIGURG, TAKEN = SIGWINCH, SEEN_FLAGS = SA_RESTART | SA_RESETHAND | SA_SIGINFO };

static volatile int by_program[NSIG], by_agent;

static void on_signal(int signal)
{
    by_program[signal]++;
}

static void in_place_of_default(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
    by_agent++;
}

static void assert_same(const struct sigaction *plain, const struct sigaction *taken)
{
    assert_ptr_equal(plain->sa_handler, taken->sa_handler);
    assert_int_equal(plain->sa_flags & SEEN_FLAGS, taken->sa_flags & SEEN_FLAGS);
}

static void random_changes_and_signals(void **state)
{
    (void)state;
    const sighandler_t handlers[] = {SIG_DFL, SIG_IGN, on_signal, on_signal};
    const int flags[] = {0, SA_RESTART, (int)SA_RESETHAND, (int)SA_RESETHAND | SA_SIGINFO};
    struct sigaction plain, taken;
    int defaults = 0;
    uint64_t random = 1;
    disposition_take(TAKEN, in_place_of_default);
    for (int round = 0; round < 2000; round++) {
        random = hash_combine(random, round);
        struct sigaction action = {.sa_handler = handlers[random % 4],
                                   .sa_flags = flags[random / 4 % 4]};
        const struct sigaction *change = random / 16 % 2 ? &action : NULL;
        assert_int_equal(sigaction(PLAIN, change, &plain), 0);
        assert_int_equal(disposition_exchange(TAKEN, change, &taken), 0);
        assert_same(&plain, &taken);

        defaults += (change ? change : &plain)->sa_handler == SIG_DFL;
        raise(PLAIN);
        raise(TAKEN);
        assert_int_equal(by_program[TAKEN], by_program[PLAIN]);
        assert_int_equal(by_agent, defaults);
    }
    disposition_release(TAKEN);
    sigaction(PLAIN, NULL, &plain);
    sigaction(TAKEN, NULL, &taken);
    assert_same(&plain, &taken);
}

int main(void)
{
    process_renew();
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_changes_and_signals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
