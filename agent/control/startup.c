/* What happens as the agent loads: before main if it was preloaded, or on an attach. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "attach/attach.h"
#include "base/next.h"
#include "base/note.h"
#include "base/process.h"
#include "base/recording.h"
#include "base/settings.h"
#include "control/control.h"
#include "control/duties.h"
#include "control/forks.h"
#include "control/gate.h"
#include "control/heritage.h"
#include "control/lifecycle.h"
#include "control/profilers.h"
#include "control/runtime.h"
#include "control/signals.h"
#include "control/thread.h"

bool control_loaded_late(void)
{
    return attach_is_late();
}

static void on_program_exit(int status, void *unused)
{
    (void)status, (void)unused;
    agent_exit();
}

/* Comes after the control thread's start, whose calloc has set up the program's allocator: that has
 * then registered its own fork handlers, and is unlocked by the time ours run in a child. */
static void register_handlers(void)
{
    forks_follow();
    /* Unlike atexit's, this handler isn't tied to the library, so it runs after all destructors. */
    on_exit(on_program_exit, NULL);
    (void)at_quick_exit(agent_exit);
}

static unsigned read_list(const char *variable, const char *list)
{
    unsigned set;
    struct failure failure;
    if (!profilers_parse(list, &set, &failure))
        note_aloud("%s: %s", variable, failure.message);
    return set;
}

/* What to do at start-up: as the parent did, or else as the settings say. */
struct plan {
    unsigned selected, running;
    uint64_t epoch;
    const struct options *options;
};

static struct plan plan_from_heritage(const struct options *options)
{
    const char *epoch = option_value(options, "epoch");
    return (struct plan){.selected = read_list(ENV_SELECT, option_value(options, "selected")),
                         .running = read_list(ENV_START, option_value(options, "running")),
                         .epoch = epoch ? strtoull(epoch, NULL, 10) : 0,
                         .options = options};
}

static struct plan plan_from_settings(void)
{
    return (struct plan){.selected = read_list(ENV_SELECT, setting(ENV_SELECT)),
                         .running = read_list(ENV_START, setting(ENV_START))};
}

static void start_preloaded(void)
{
    struct heritage heritage;
    struct failure failure;
    process_renew();
    runtime_choose(setting(ENV_RUNTIME_DIR));
    recording_choose(setting(ENV_DIR));
    profilers_load();
    struct plan plan = heritage_receive(&heritage) ? plan_from_heritage(&heritage.request.options)
                                                   : plan_from_settings();
    profiler_sets.selected = plan.selected | plan.running;
    duties_load(plan.epoch);
    signals_borrow();
    thread_watch_main();
    /* A child's standard error may be its parent's input, and the parent has spoken already. */
    void (*tell)(const char *, ...) = process.parent[0] ? note : note_aloud;
    if (!agent_activate(&failure))
        tell("%s", failure.message);
    register_handlers();
    if (!profilers_start(plan.running, plan.options, &failure))
        tell("%s", failure.message);
    text_free(&heritage.line);
}

static bool is_named(const char *path, const char *name)
{
    return strcmp(basename(path), name) == 0;
}

/* valgrind's wrapper script and launcher inherit LD_PRELOAD on their way to the real program. */
static bool is_valgrind_launcher(int count, char **arguments)
{
    if (count > 1 && is_named(arguments[0], "sh"))
        arguments += count > 2 && arguments[1][0] == '-' ? 2 : 1;
    return count > 0 &&
           (is_named(arguments[0], "valgrind") || is_named(arguments[0], "valgrind.bin"));
}

/* glibc passes constructors the arguments of main. */
__attribute__((constructor)) static void load(int count, char **arguments)
{
    struct visit visit;
    if (!gate_enter(&visit))
        return;
    next_find_all();
    process_load(count, arguments);
    settings_load();
    if (!control_loaded_late() && !getauxval(AT_SECURE) &&
        !is_valgrind_launcher(count, arguments)) {
        notes_load();
        start_preloaded();
    }
    gate_leave(&visit);
}

bool agent_start_late(const char *runtime_dir, const char *dir, struct failure *failure)
{
    static bool started_before;
    struct visit visit;
    if (!gate_enter(&visit))
        return fail_with(failure, "the agent is busy; try again");
    bool started = agent_is_active();
    if (!started) {
        process_renew();
        process.parent[0] = '\0';
        runtime_choose(runtime_dir ? runtime_dir : setting(ENV_RUNTIME_DIR));
        recording_choose(dir ? dir : setting(ENV_DIR));
        duties_load(0);
        if (setting(ENV_SIGNALS))
            signals_borrow();
        if (!started_before)
            profilers_load();
        started = agent_activate(failure);
        if (!started_before)
            register_handlers();
        started_before = true;
        if (started)
            thread_watch_by_polling();
        else
            agent_deactivate();
    }
    gate_leave(&visit);
    return started;
}
