#include "control/lifecycle.h"

#include <errno.h>
#include <sys/resource.h>

#include "control/agent_thread.h"
#include "control/children.h"
#include "control/command_lock.h"
#include "control/commands.h"
#include "control/exec_state.h"
#include "control/fatal_signals.h"
#include "control/listener.h"
#include "control/periodic.h"
#include "control/profilers.h"
#include "control/server.h"
#include "control/signals.h"
#include "layout.h"
#include "os/glibc.h"
#include "os/next.h"
#include "os/patch.h"
#include "os/process.h"
#include "os/redirect.h"
#include "os/reserved_signal.h"
#include "output/note.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/clock.h"
#include "util/self.h"

enum stage { DORMANT, ACTIVE, ENDED };

static _Atomic enum stage stage;
static bool has_small_stack;
static const char *why_leaving; /* while the agent leaves a process that goes on */

bool agent_is_active(void)
{
    return stage == ACTIVE && process_is_current();
}

/* Signals and the exit still work without a socket; nothing but the exit works without a thread. */
static bool open_for_requests(struct failure *failure)
{
    bool listening = listener_open(failure);
    if (agent_thread_start(periodic_first_delay(), failure))
        return listening;
    listener_close(true);
    return false;
}

bool agent_activate(struct failure *failure)
{
    span_begin_first();
    stage = ACTIVE;
    return open_for_requests(failure);
}

static void save_last_span(enum save_reason reason)
{
    struct failure failure;
    struct span_end end = {.reason = reason,
                           .label = reason == SAVE_EXIT ? RECORDING_LABEL_EXIT : NULL,
                           .signal = fatal_signal_due(),
                           .loss = why_leaving,
                           .has_successor = reason == SAVE_EXEC && children_are_expected()};
    signals_run_queued();
    periodic_catch_up();
    if (profiler_sets().collected && !span_finish(&end, &failure))
        note_aloud("the last phase is incomplete: %s", failure.message);
    stage = ENDED;
    server_hang_up();
    listener_close(true);
}

void agent_end_for_exit(void)
{
    if (stage != ACTIVE)
        return;
    save_last_span(SAVE_EXIT);
    exec_state_withdraw();
}

static void end_for_exec(void)
{
    if (stage == ACTIVE)
        save_last_span(SAVE_EXEC);
}

void agent_expect_small_stack(void)
{
    has_small_stack = true;
}

static bool stack_is_roomy(void)
{
    enum { SHALLOW = 256 * 1024 };
    struct rlimit limit;
    return !has_small_stack &&
           glibc_main_stack_end() - (uintptr_t)__builtin_frame_address(0) < SHALLOW &&
           getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur >= 2 * (rlim_t)SHALLOW;
}

/* A save needs more stack than a small thread or a coroutine may have. And a signal handler may
 * have interrupted a hook that holds a lock: then the control thread waits for it, but we don't. */
static void run_safely(void (*step)(void))
{
    struct saved_state saved;
    int saved_errno = errno;
    bool in_hook = self_busy();
    bool delegates = in_hook ? profiler_sets().collected : !stack_is_roomy();
    if (!delegates || !agent_thread_call(step, in_hook ? 5 * SECOND : 30 * SECOND)) {
        if (!(delegates && in_hook) && command_lock_enter(&saved)) {
            step();
            command_lock_leave(&saved);
        }
    }
    errno = saved_errno;
}

void agent_end_for_signal(void)
{
    if (agent_is_active())
        run_safely(agent_end_for_exit);
}

void agent_exit(void)
{
    if (stage == DORMANT)
        return;
    agent_end_for_signal();
    fatal_signal_die_if_due();
}

bool agent_before_exec(bool keeps_agent)
{
    struct saved_state saved;
    if (!agent_is_active())
        return false;
    run_safely(end_for_exec);
    fatal_signal_die_if_due();
    /* Even without the lock: a timer that outlives the exec would kill the new program. */
    bool entered = stage == ENDED && command_lock_enter(&saved);
    NOTIFY_BACKENDS(before_exec);
    reserved_signal_before_exec();
    if (entered) {
        exec_state_before_exec(keeps_agent);
        command_lock_leave(&saved);
    }
    return true;
}

void agent_resume(void)
{
    struct failure failure;
    if (stage != ENDED)
        return;
    stage = ACTIVE;
    if (!open_for_requests(&failure))
        note("%s", failure.message);
    span_announce();
    exec_state_publish();
    agent_thread_wake();
}

void agent_after_failed_exec(void)
{
    struct saved_state saved;
    if (!command_lock_enter(&saved))
        return;
    span_continue();
    NOTIFY_BACKENDS(after_failed_exec);
    exec_state_after_failed_exec();
    agent_resume();
    command_lock_leave(&saved);
}

void agent_deactivate(void)
{
    stage = DORMANT;
    profilers_forget();
    signals_release();
    exec_state_withdraw();
    listener_close(true);
    recording_close();
    agent_thread_dismiss();
}

void agent_leave(const char *why)
{
    struct failure ignored;
    if (stage != ACTIVE)
        return;
    if (profiler_sets().running) {
        note_aloud("profiling ends here: %s", why);
        why_leaving = why;
        profilers_stop(profiler_sets().running, NULL, &ignored);
    }
    agent_end_for_exit();
    why_leaving = NULL;
    NOTIFY_BACKENDS(leave);
    agent_deactivate();
}

void agent_retire(const char *why)
{
    struct saved_state saved;
    if (!agent_is_active() || !agent_thread_park() || !command_lock_enter(&saved))
        return;
    agent_leave(why);
    command_lock_leave(&saved);
}

const char *agent_detach(const char *phase, struct span_output *output, struct failure *failure)
{
    if (!agent_is_attached()) {
        fail_with(failure, "the agent was preloaded, not attached; \"stop\" makes it idle");
        return CODE_UNAVAILABLE;
    }
    struct span_end end = {
        .reason = SAVE_DUMP, .label = "detach", .phase = phase, .output = output, .is_last = true};
    if (profiler_sets().collected && !span_finish(&end, failure))
        return CODE_IO;
    if (profiler_sets().running && !profilers_stop(profiler_sets().running, output, failure))
        return CODE_IO;
    span_begin_next(false);
    /* A thread may be inside a hook, or have copied its address, so hooks go on working. */
    NOTIFY_BACKENDS(detach);
    patches_remove_since(0);
    if (!redirect_calls(TO_ORIGINALS)) {
        fail_with(failure, "cannot restore the program's calls: %s", error_text(errno));
        return CODE_UNAVAILABLE;
    }
    agent_deactivate();
    return NULL;
}

const char *control_request(const char *line)
{
    struct saved_state saved;
    if (!agent_is_active() || self_busy() || !command_lock_enter(&saved))
        return CODE_UNAVAILABLE;
    struct reply reply = {.code = CODE_UNAVAILABLE};
    struct text copy = {0};
    text_format(&copy, "%s", line);
    if (!copy.failed && stage == ACTIVE)
        command_run(copy.data, copy.length, &reply);
    const char *code = reply.code;
    reply_clear(&reply);
    text_free(&copy);
    agent_thread_wake();
    command_lock_leave(&saved);
    return code;
}
