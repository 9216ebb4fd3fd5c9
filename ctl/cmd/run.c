#include <stdlib.h>

#include "cmd/agent_settings.h"
#include "cmd/command.h"
#include "protocol.h"
#include "target/launch.h"

static const struct flag run_flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "DIR",
     .help = "the recording's folder (default profctl.PROGRAM.PID)"},
    {.name = "replace", .help = "delete the recording that the folder already holds"},
    {.name = "heap",
     .value = "MODE",
     .value_optional = true,
     .help = "track the heap: exact, sampled, or a sampling gap such as 256K"},
    {.name = "cpu",
     .value = "HZ",
     .value_optional = true,
     .help = "sample the CPU, by default 100 times a second"},
    {.name = "callgrind", .help = "run under valgrind's callgrind"},
    {.name = "callgrind-opt", .value = "OPT", .help = "one more valgrind option; may be repeated"},
    {.name = "paused", .help = "select the profilers, but wait for \"profctl start\""},
    {.name = "background", .help = "print the pid once the agent answers, and return"},
    {.name = "dump-every", .value = "TIME", .help = "end a phase at this interval, such as 10s"},
    {.name = "dump-at-live",
     .value = "SIZE",
     .help = "end a phase when the live heap reaches this size, such as 2G"},
    {0},
};

static int check(const struct call *call, const struct launch *launch)
{
    if (!setting_check(call, "heap", SETTING_HEAP) || !setting_check(call, "cpu", SETTING_HZ) ||
        !setting_check(call, "dump-every", SETTING_TIME) ||
        !setting_check(call, "dump-at-live", SETTING_SIZE))
        return STATUS_USAGE;
    if (launch->folder && !launch->folder[0])
        return call_error(call, "-o needs the name of a folder");
    if (launch->callgrind && launch->cpu)
        return call_error(call, "--cpu would measure valgrind; use it or --callgrind, not both");
    if (launch->dump_at_live && !launch->heap)
        return call_error(call, "--dump-at-live needs the heap tracker; add --heap");
    for (size_t i = 0; i < launch->valgrind_options.count; i++)
        if (launch->valgrind_options.items[i][0] != '-')
            return call_error(call, "--callgrind-opt takes an option such as --cache-sim=yes");
    return STATUS_OK;
}

static int run(const struct call *call)
{
    const char *folder = getenv(ENV_DIR);
    struct launch launch = {
        .program = call->program,
        .folder = call_has(call, "output") ? call_value(call, "output")
                  : folder && folder[0]    ? folder
                                           : NULL,
        .replace = call_has(call, "replace"),
        .background = call_has(call, "background"),
        .heap = call_has(call, "heap"),
        .cpu = call_has(call, "cpu"),
        .callgrind = call_has(call, "callgrind") || call_has(call, "callgrind-opt"),
        .paused = call_has(call, "paused"),
        .heap_mode = call_value(call, "heap"),
        .cpu_hz = call_value(call, "cpu"),
        .dump_every = call_value(call, "dump-every"),
        .dump_at_live = call_value(call, "dump-at-live"),
    };
    if (!launch.heap && !launch.cpu && !launch.callgrind)
        launch.heap = launch.cpu = true;
    /* Instrumentation would make a server's start-up and warm-up many times slower. */
    launch.paused |= launch.callgrind && launch.background;
    size_t position = 0;
    for (const char *option; (option = call_next(call, "callgrind-opt", &position));)
        VECTOR_PUSH(launch.valgrind_options, option);

    int status = check(call, &launch);
    if (status == STATUS_OK)
        status = launch_run(&launch);
    free(launch.valgrind_options.items);
    return status;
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
    .flags = {run_flags},
    .run = run,
};
