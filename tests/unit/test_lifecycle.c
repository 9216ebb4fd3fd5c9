/* The agent's life cycle, with a backend that only notes what it is asked to do. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "control/agent_thread.h"
#include "control/command_lock.h"
#include "control/forks.h"
#include "control/lifecycle.h"
#include "control/socket_dir.h"
#include "os/next.h"
#include "os/process.h"
#include "os/threads.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/clock.h"

static char folder[] = "/tmp/profctl-unit.XXXXXX", calls[256];
static bool disk_is_full;

static bool called(const char *name)
{
    snprintf(calls + strlen(calls), sizeof(calls) - strlen(calls), "%s ", name);
    return true;
}

static bool probe(struct failure *why_not)
{
    (void)why_not;
    return true;
}

static bool start(const struct options *options, struct failure *failure)
{
    (void)options, (void)failure;
    return called("start");
}

static bool save(struct span *span, struct failure *failure)
{
    called(span->reason == SAVE_EXIT ? "exit" : span->reason == SAVE_EXEC ? "exec" : "save");
    return !disk_is_full || fail_with(failure, "the disk is full");
}

static void reset(bool saved)
{
    called(saved ? "reset" : "zero");
}

static void after_fork(bool in_child)
{
    called(in_child ? "child" : "parent");
}

static bool read_levels(struct heap_levels *levels)
{
    *levels = (struct heap_levels){0};
    return true;
}

static const struct backend absent = {.name = "absent", .left_out = "it is not in this test"};
static const struct backend noting = {.name = "noting",
                                      .kind = BACKEND_DEFAULT,
                                      .probe = probe,
                                      .start = start,
                                      .save = save,
                                      .reset = reset,
                                      .after_fork = after_fork,
                                      .read_levels = read_levels};
const struct backend *const backends[BACKEND_COUNT + 1] = {&noting,
                                                           [1 ... BACKEND_COUNT - 1] = &absent};

int backends_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old)
{
    return set(signal, action, old);
}

void backends_on_tick_request(bool (*wake)(void))
{
    (void)wake;
}

#define assert_calls(expected) (assert_string_equal(calls, expected), calls[0] = '\0')

static bool has_socket(void)
{
    char path[64];
    snprintf(path, sizeof(path), "%s/%d.sock", folder, getpid());
    return access(path, F_OK) == 0;
}

static void it_begins_idle_with_a_socket_and_a_thread(void **state)
{
    (void)state;
    struct saved_state saved;
    struct failure failure;
    assert_string_equal(control_request("status"), CODE_UNAVAILABLE);
    assert_true(command_lock_enter(&saved));
    assert_false(command_lock_enter(&(struct saved_state){0}));
    assert_true(agent_activate(&failure));
    command_lock_leave(&saved);
    assert_true(has_socket() && thread_exists(threads_agent_id()));
    assert_string_equal(control_request("dump"), CODE_NOTHING);
    assert_null(control_request("start"));
    assert_calls("start ");
}

static void a_dump_that_fails_resets_nothing(void **state)
{
    (void)state;
    disk_is_full = true;
    assert_string_equal(control_request("dump"), CODE_IO);
    disk_is_full = false;
    assert_null(control_request("dump"));
    assert_null(control_request("zero"));
    assert_calls("save save reset zero ");
}

static pid_t caller;

static void note_caller(void)
{
    caller = gettid();
}

static void a_parked_thread_is_gone_until_the_last_unpark(void **state)
{
    (void)state;
    pid_t first = threads_agent_id();
    assert_true(agent_thread_park() && agent_thread_park());
    agent_thread_unpark();
    assert_false(thread_exists(first) || agent_thread_call(note_caller, SECOND));
    agent_thread_unpark();
    assert_true(agent_thread_call(note_caller, 60 * SECOND));
    assert_int_equal(caller, threads_agent_id());
}

static void a_child_gets_its_own_socket_and_thread(void **state)
{
    (void)state;
    int status;
    if (fork() == 0) {
        bool active = agent_is_active() && has_socket() && thread_exists(threads_agent_id());
        agent_exit();
        _exit(!active || has_socket() || strcmp(calls, "child exit ") != 0);
    }
    assert_true(wait(&status) > 0 && status == 0 && has_socket());
    assert_calls("parent ");
}

static void a_failed_exec_is_taken_back(void **state)
{
    (void)state;
    assert_true(agent_before_exec(true));
    assert_false(agent_is_active() || has_socket());
    agent_after_failed_exec();
    assert_true(agent_is_active() && has_socket());
    assert_calls("exec reset ");
}

static void the_last_phase_is_saved_once(void **state)
{
    (void)state;
    agent_exit();
    agent_exit();
    assert_calls("exit ");
    assert_false(agent_is_active() || has_socket());
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_begins_idle_with_a_socket_and_a_thread),
        cmocka_unit_test(a_dump_that_fails_resets_nothing),
        cmocka_unit_test(a_parked_thread_is_gone_until_the_last_unpark),
        cmocka_unit_test(a_child_gets_its_own_socket_and_thread),
        cmocka_unit_test(a_failed_exec_is_taken_back),
        cmocka_unit_test(the_last_phase_is_saved_once),
    };
    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    next_find_all();
    process_renew();
    socket_dir_choose(folder);
    recording_choose(folder);
    forks_follow();
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) != 0 || failed;
}
