#include "entry/startup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "control/command_lock.h"
#include "control/exec_state.h"
#include "control/fatal_signals.h"
#include "control/forks.h"
#include "control/lifecycle.h"
#include "control/patching.h"
#include "control/periodic.h"
#include "control/profilers.h"
#include "control/signals.h"
#include "control/socket_dir.h"
#include "entry/program_filter.h"
#include "hooks/confinement.h"
#include "hooks/libraries.h"
#include "os/glibc.h"
#include "os/imports.h"
#include "os/next.h"
#include "os/process.h"
#include "os/rebind.h"
#include "output/note.h"
#include "output/recording.h"
#include "profilers/backends.h"
#include "util/clock.h"
#include "util/pages.h"
#include "util/settings.h"

/* What the default profilers map as they start, in a dozen pieces. */
enum { FIRST_TABLES_BYTES = 15 << 19 };

static void on_program_exit(int status, void *unused)
{
    (void)status, (void)unused;
    agent_exit();
}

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

static struct plan plan_from_exec_state(const struct options *options)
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
    struct exec_state inherited;
    struct failure failure;
    process_renew();
    socket_dir_choose(setting(ENV_RUNTIME_DIR));
    recording_choose(setting(ENV_DIR));
    NOTIFY_BACKENDS(load);
    struct plan plan = exec_state_receive(&inherited)
                           ? plan_from_exec_state(&inherited.request.options)
                           : plan_from_settings();
    if (plan.running)
        pages_expect(FIRST_TABLES_BYTES);
    patching_apply_settings();
    profilers_select(plan.selected | plan.running);
    periodic_load(plan.epoch);
    signals_take();
    fatal_signals_take_chosen();
    struct abilities program = imports_survey();
    if (program.uses_loader)
        confinement_hook_libc();
    if (!program.runs_programs && periodic_first_delay() != NEVER)
        exec_state_postpone();
    libraries_hook_libc();
    /* A child's standard error may be its parent's input, and the parent has spoken already. */
    void (*tell)(const char *, ...) = process_self()->parent[0] ? note : note_aloud;
    if (!agent_activate(&failure))
        tell("%s", failure.message);
    register_handlers();
    if (!profilers_start(plan.running, plan.options, &failure))
        tell("%s", failure.message);
    NOTIFY_BACKENDS(before_main);
    text_free(&inherited.line);
}

/* A wrapper such as setpriv isn't profiled, but may drop root for a program that is. */
static void stand_by(void)
{
    process_renew();
    socket_dir_choose(setting(ENV_RUNTIME_DIR));
    recording_choose(setting(ENV_DIR));
    if (setting(ENV_DIR))
        confinement_prepare_for_others();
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
    struct saved_state saved;
    struct failure failure;
    next_find_all();
    rebind_agent_to_libc();
    if (!command_lock_enter(&saved))
        return;
    process_load(count, arguments);
    settings_load();
    if (!agent_is_attached() && !getauxval(AT_SECURE) && !is_valgrind_launcher(count, arguments)) {
        notes_load();
        if (!glibc_is_usable(&failure))
            note_aloud("%s", failure.message);
        else if (program_is_wanted(count, arguments))
            start_preloaded();
        else
            stand_by();
        patching_release_launcher();
    }
    command_lock_leave(&saved);
}

bool agent_start_late(const struct late_request *request, struct failure *failure)
{
    static bool started_before;
    bool in_container = request->size >= sizeof(*request) && request->in_container;
    struct saved_state saved;
    if (!command_lock_enter(&saved))
        return fail_with(failure, "the agent is busy; try again");
    bool started = agent_is_active();
    if (!started) {
        process_renew();
        process_set_parent("");
        socket_dir_choose(request->runtime_dir[0] || in_container ? request->runtime_dir
                                                                  : setting(ENV_RUNTIME_DIR));
        if (in_container)
            socket_dir_forgo();
        recording_choose(request->dir[0] ? request->dir : setting(ENV_DIR));
        periodic_load(0);
        if (setting(ENV_SIGNALS))
            signals_take();
        fatal_signals_take_chosen();
        if (!started_before)
            NOTIFY_BACKENDS(load);
        started = (!in_container || recording_hold_at(LATE_RECORDING, failure)) &&
                  agent_activate(failure);
        if (!started_before)
            register_handlers();
        started_before = true;
        if (!started)
            agent_deactivate();
    }
    command_lock_leave(&saved);
    return started;
}
