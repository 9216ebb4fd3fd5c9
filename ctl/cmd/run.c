#include <stdlib.h>
#include <strings.h>

#include "cmd/agent_settings.h"
#include "cmd/command.h"
#include "cmd/patch_flags.h"
#include "protocol.h"
#include "recording/tags.h"
#include "target/launch.h"

static struct launch launch;
static struct {
    const char *heap_mode, *only_programs;
    double cpu_hz, dump_every, dump_at_live;
} options;

static const struct range period_range = {units_parse_duration, 1e7, 1e18,
                                          "a time of 10ms or more, such as 10s, 5m or 1h"};
static const struct range live_range = {units_parse_size, 1, 0x1p62, "a size such as 512M or 2G"};

static const struct range keep_range = {units_parse_whole, 1, 1e9, "a number of phases, from 1"};

static const struct flag run_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "DIR",
     .help = "the recording's folder (default profctl.PROGRAM.PID)",
     .text = &launch.folder},
    {.name = "replace",
     .help = "delete the recording that the folder already holds",
     .given = &launch.replace},
    {.name = "tag",
     .value = "KEY=VALUE",
     .help = "name the run for \"profctl trend\", as by commit=1a2b3c; may be repeated",
     .words = &launch.tags,
     .is_valid = tag_is_valid},
    {.name = "heap",
     .value = "MODE",
     .value_optional = true,
     .help = "track the heap: exact, sampled, or a sampling gap such as 256K",
     .given = &launch.profilers[PROFILE_HEAP],
     .text = &options.heap_mode,
     .range = &heap_mode_range},
    {.name = "find-leaks",
     .help = "look for unreachable blocks at every dump and at the exit",
     .given = &launch.find_leaks},
    {.name = "cpu",
     .value = "HZ",
     .value_optional = true,
     .help = "sample the CPU; with no rate, fast at first and then 100 Hz",
     .given = &launch.profilers[PROFILE_CPU],
     .number = &options.cpu_hz,
     .range = &cpu_rate_range},
    {.name = "wall",
     .help = "see where threads wait, and who holds locks; implies --cpu",
     .given = &launch.profilers[PROFILE_WALL]},
    {.name = "callgrind",
     .help = "run under valgrind's callgrind",
     .given = &launch.profilers[PROFILE_CALLGRIND]},
    {.name = "callgrind-opt",
     .value = "OPT",
     .help = "one more valgrind option; may be repeated",
     .given = &launch.profilers[PROFILE_CALLGRIND],
     .words = &launch.valgrind_options},
    {.name = "paused",
     .help = "select the profilers, but wait for \"profctl start\"",
     .given = &launch.paused},
    {.name = "background",
     .help = "print the pid once the agent answers, and return",
     .given = &launch.background},
    {.name = "only-programs",
     .value = "REGEX",
     .help = "profile only the processes of the tree whose program's name matches",
     .text = &options.only_programs},
    {.name = "dump-every",
     .value = "TIME",
     .help = "end a phase at this interval, such as 10s",
     .number = &options.dump_every,
     .range = &period_range},
    {.name = "dump-at-live",
     .value = "SIZE",
     .help = "end a phase when the live heap reaches this size, such as 2G",
     .number = &options.dump_at_live,
     .range = &live_range},
    {.name = "keep",
     .value = "N",
     .help = "keep only the last N phases",
     .number = &launch.keep,
     .range = &keep_range},
    {0},
};

static int check(const struct call *call)
{
    if (launch.folder && !launch.folder[0])
        return call_error(call, "-o needs the name of a folder");
    if (options.only_programs && !pattern_is_valid(options.only_programs))
        return STATUS_USAGE;
    if (options.only_programs && launch.profilers[PROFILE_CALLGRIND])
        return call_error(call,
                          "valgrind runs every process of the tree; in place of --only-programs, "
                          "use --callgrind-opt=--trace-children-skip=PATTERN");
    if (launch.profilers[PROFILE_CALLGRIND] && launch.profilers[PROFILE_CPU])
        return call_error(call, "--%s would measure valgrind; use it or --callgrind, not both",
                          launch.profilers[PROFILE_WALL] ? "wall" : "cpu");
    if (launch.dump_at_live && !launch.profilers[PROFILE_HEAP])
        return call_error(call, "--dump-at-live needs the heap tracker; add --heap");
    if (patch_flags_check(call) != STATUS_OK)
        return STATUS_USAGE;
    if (patch_flags_have_pool() && !launch.profilers[PROFILE_HEAP])
        return call_error(call, "--pool needs the heap tracker; add --heap");
    if (launch.find_leaks && (!launch.profilers[PROFILE_HEAP] ||
                              (launch.heap_mode && strcasecmp(launch.heap_mode, "exact") != 0)))
        return call_error(call, "--find-leaks needs the exact heap tracker; give --heap");
    for (size_t i = 0; i < launch.valgrind_options.count; i++)
        if (launch.valgrind_options.items[i][0] != '-')
            return call_error(call, "--callgrind-opt takes an option such as --cache-sim=yes");
    return STATUS_OK;
}

static int run(const struct call *call)
{
    const char *folder = getenv(ENV_DIR);
    if (!launch.folder && folder && folder[0])
        launch.folder = folder;
    if (options.only_programs)
        setenv(ENV_ONLY_PROGRAMS, options.only_programs, true);
    launch.program = call->program;
    launch.must_patch = patch_flags_export(call->program[0]);
    launch.heap_mode = heap_mode_setting(options.heap_mode);
    launch.cpu_hz = number_setting(options.cpu_hz, "");
    launch.dump_every = number_setting(options.dump_every / 1e6, "ms");
    launch.dump_at_live = number_setting(options.dump_at_live, "");
    launch.profilers[PROFILE_CPU] |= launch.profilers[PROFILE_WALL];
    if (!launch.profilers[PROFILE_HEAP] && !launch.profilers[PROFILE_CPU] &&
        !launch.profilers[PROFILE_CALLGRIND])
        launch.profilers[PROFILE_HEAP] = launch.profilers[PROFILE_CPU] = true;
    /* Instrumentation would make a server's start-up and warm-up many times slower. */
    launch.paused |= launch.profilers[PROFILE_CALLGRIND] && launch.background;
    return check(call) == STATUS_OK ? launch_run(&launch) : STATUS_USAGE;
}

COMMAND(run) = {
    .name = "run",
    .group = GROUP_LAUNCH,
    .operands = "-- PROGRAM [ARGUMENT]...",
    .runs_program = true,
    .summary = "Run a program with the agent preloaded",
    .details = "With no profiler named, it runs the exact heap tracker and the CPU profiler.\n"
               "\n"
               "In the foreground it passes on the standard streams, signals and the exit status,\n"
               "and ends with a summary on standard error.\n"
               "\n"
               "In the background the program's output goes to profctl-output.log in the\n"
               "recording, and --callgrind implies --paused.",
    .examples = "profctl run -o rec -- ./parser input.json\n"
                "profctl run --background -o rec -- redis-server --port 7777\n"
                "profctl run --heap=sampled --dump-every 10s -- ./server\n"
                "profctl run --callgrind --callgrind-opt=--cache-sim=yes -- ./simulation",
    .flags = {run_flags, patch_flags},
    .run = run,
};
