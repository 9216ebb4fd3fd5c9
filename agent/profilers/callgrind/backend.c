/* Driving callgrind from inside the program that it runs.
 *
 * Valgrind counts and writes; the agent says when, and moves the files (dumps.h). A dump resets
 * callgrind's counters, so each flush and stop leaves a file of its own, and a span's files add up.
 *
 * Dump and zero go as monitor commands. The client requests of the same names leave the costs of
 * other threads' open frames behind, and with --separate-threads touch only the caller.
 */

#include <unistd.h>
#include <valgrind/callgrind.h>

#include "layout.h"
#include "profilers/callgrind/callgrind.h"
#include "profilers/callgrind/dumps.h"
#include "profilers/callgrind/handlers.h"
#include "profilers/callgrind/valgrind_options.h"
#include "util/compiler.h"

static bool is_callgrind;
static struct valgrind_options launched_with LARGE;

/* Counts starts and stops, so it is odd while callgrind runs. */
static _Atomic unsigned run;

/* Collection is toggled for each thread, and each start turns it back on in all of them. */
static _Thread_local bool should_exclude;
static _Thread_local unsigned excluded_in_run;

static bool running(void)
{
    return run % 2;
}

bool callgrind_under_valgrind(void)
{
    return RUNNING_ON_VALGRIND;
}

/* The control thread calls it each time that it wakes, since a start undoes it. */
static void exclude_thread(bool exclude)
{
    should_exclude = exclude;
    if (!running() || !launched_with.collects || exclude == (excluded_in_run == run))
        return;
    CALLGRIND_TOGGLE_COLLECT;
    excluded_in_run = exclude ? run : 0;
}

/* Other tools leave a request that isn't theirs at its default. */
static bool detect_callgrind(void)
{
    if (!RUNNING_ON_VALGRIND ||
        VALGRIND_DO_CLIENT_REQUEST_EXPR(1, VG_USERREQ__TOGGLE_COLLECT, 0, 0, 0, 0, 0) != 0)
        return false;
    CALLGRIND_TOGGLE_COLLECT;
    return true;
}

static void zero(void)
{
    VALGRIND_MONITOR_COMMAND("zero");
}

static void load(void)
{
    is_callgrind = detect_callgrind();
    if (!is_callgrind)
        return;
    valgrind_options_read(&launched_with);
    dump_dir_load(launched_with.out_file);
    dumps_begin();
    if (launched_with.obstacle)
        return;
    handlers_switch_instrumentation(false);
    handlers_guard();
}

static bool probe(struct failure *why_not)
{
    if (!is_callgrind)
        return fail_with(why_not, "process %d is %s; launch it with \"profctl run --callgrind\"",
                         getpid(),
                         RUNNING_ON_VALGRIND ? "under another of valgrind's tools"
                                             : "not running under valgrind");
    return !launched_with.obstacle || fail_with(why_not, "%s", launched_with.obstacle);
}

static bool start(const struct options *options, struct failure *failure)
{
    (void)options, (void)failure;
    handlers_switch_instrumentation(true);
    run++;
    exclude_thread(should_exclude);
    return true;
}

/* The label goes into a line of the file's header. */
static void request_dump(const struct span *span)
{
    static const char *const labels[] = {
        [SAVE_DUMP] = "",     [SAVE_FLUSH] = RECORDING_LABEL_UNFINISHED,
        [SAVE_STOP] = "stop", [SAVE_EXIT] = RECORDING_LABEL_EXIT,
        [SAVE_EXEC] = "exec", [SAVE_PEEK] = ""};
    const char *label = span->label ? span->label : labels[span->reason];
    struct text command = {0};
    text_format(&command, "dump ");
    for (const unsigned char *byte = (const unsigned char *)label; *byte; byte++)
        text_format(&command, *byte < ' ' || *byte == 0x7f ? "\\x%02x" : "%c", *byte);
    VALGRIND_MONITOR_COMMAND(command.failed ? "dump" : command.data);
    text_free(&command);
}

static bool is_last_chance(const struct span *span)
{
    return span->reason == SAVE_EXIT || span->reason == SAVE_EXEC;
}

static bool save(struct span *span, struct failure *failure)
{
    struct dump_dir dump_dir;
    dump_dir_repair(span->reason == SAVE_EXIT);
    if (!dump_dir_open(&dump_dir, failure))
        return false;
    /* After a stop there are no new costs, but a dump's label still goes into a file. */
    bool dumps = running() || span->reason == SAVE_DUMP;
    bool done = !dumps || is_last_chance(span) ||
                dump_dir_has_room(&dump_dir, dumps_room_needed(), failure);
    if (done && dumps)
        request_dump(span);
    if (done && span->reason == SAVE_STOP) {
        run++;
        handlers_switch_instrumentation(false);
    }
    done = done && dumps_collect(&dump_dir, span, dumps, failure);
    dump_dir_close(&dump_dir);
    return done;
}

/* A stop that fails leaves it running, as the command table takes it to be. */
static bool stop(struct span *span, struct failure *failure)
{
    if (save(span, failure))
        return true;
    if (!running())
        start(NULL, failure);
    return false;
}

static void reset(bool saved)
{
    struct dump_dir dump_dir;
    struct failure ignored;
    if (!saved)
        zero();
    if (!saved && dump_dir_open(&dump_dir, &ignored)) {
        dumps_discard(&dump_dir);
        dump_dir_close(&dump_dir);
    }
    dumps_begin();
}

static void after_fork(bool in_child)
{
    if (!is_callgrind || !in_child)
        return;
    zero();
    dumps_begin();
}

/* The next program's valgrind opens its file before any agent can look. */
static void before_exec(void)
{
    dump_dir_repair(false);
}

const struct backend callgrind_backend = {
    .name = "callgrind",
    .kind = BACKEND_PREFERRED,
    .load = load,
    .probe = probe,
    .start = start,
    .stop = stop,
    .save = save,
    .reset = reset,
    .after_fork = after_fork,
    .before_exec = before_exec,
    .before_user_change = dump_dir_before_user_change,
    .after_user_change = dump_dir_after_user_change,
    .thread_ending = handlers_thread_ending,
    .before_cancel = handlers_before_cancel,
    .agent_work = exclude_thread,
    .wrap_sigaction = handlers_sigaction,
    .wrap_signal = handlers_signal,
};
