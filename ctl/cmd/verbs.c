/* The commands that are one request to a tree of processes. */

#include <string.h>

#include "cmd/agent_settings.h"
#include "cmd/target_flags.h"
#include "cmd/work_flag.h"

static struct {
    const char *heap_mode, *file;
    double hz;
    bool if_needed;
} options;

static const struct flag start_flags[] = {
    {.name = "heap",
     .value = "MODE",
     .help = "exact, sampled, or a sampling gap such as 256K",
     .text = &options.heap_mode,
     .range = &heap_mode_range},
    {.name = "hz",
     .value = "HZ",
     .help = "CPU samples a second",
     .number = &options.hz,
     .range = &cpu_rate_range},
    {.name = "file",
     .value = "NAME",
     .help = "what to call the CPU profile, inside the recording",
     .text = &options.file},
    {.name = "if-needed", .help = "succeed if it runs already", .given = &options.if_needed},
    {0},
};

static int start(const struct call *call)
{
    if (options.file && strlen(options.file) > PROTOCOL_FILE_NAME_MAX)
        return call_error(call, "--file takes a name of up to %d bytes", PROTOCOL_FILE_NAME_MAX);
    AUTO_FREE char *request = xstrdup("start");
    request_add(&request, "heap", heap_mode_setting(options.heap_mode));
    request_add(&request, "hz", number_setting(options.hz, ""));
    request_add(&request, "file", options.file);
    request_add(&request, "if-needed", options.if_needed ? "1" : NULL);
    int status = request_add_profilers(call, &request);
    return status != STATUS_OK ? status : send_to_selected(call, request);
}

COMMAND(start) = {
    .name = "start",
    .group = GROUP_CONTROL,
    .operands = "[PROFILER]...",
    .max_operands = ANY_NUMBER,
    .summary = "Begin collecting",
    .details =
        "A PROFILER is heap, cpu, wall or callgrind. With none named it starts those that\n"
        "were selected before; failing that heap and cpu, or under callgrind, callgrind alone.",
    .examples = "profctl start\n"
                "profctl start heap --heap sampled -n redis-server\n"
                "profctl start cpu --hz 250 --file login -p 4242",
    .flags = {start_flags, target_flags},
    .run = start,
};

static int with_profilers(const struct call *call)
{
    AUTO_FREE char *request = xstrdup(call->command->name);
    int status = request_add_profilers(call, &request);
    return status != STATUS_OK ? status : send_to_selected(call, request);
}

COMMAND(stop) = {
    .name = "stop",
    .group = GROUP_CONTROL,
    .operands = "[PROFILER]...",
    .max_operands = ANY_NUMBER,
    .summary = "Stop collecting, and keep the costs for the next dump or the exit",
    .examples = "profctl stop\n"
                "profctl stop heap -n nginx",
    .flags = {target_flags},
    .run = with_profilers,
};

COMMAND(flush) = {
    .name = "flush",
    .group = GROUP_CONTROL,
    .operands = "[PROFILER]...",
    .max_operands = ANY_NUMBER,
    .summary = "Put the phase so far on disk, without ending it",
    .details = "What was flushed can be read even after \"kill -9\", as the phase \"unfinished\".",
    .examples = "profctl flush",
    .flags = {target_flags},
    .run = with_profilers,
};

static int with_label(const struct call *call, char **request)
{
    const char *label = call->operands.count ? call->operands.items[0] : NULL;
    if (label && label_check(call, label) != STATUS_OK)
        return STATUS_USAGE;
    request_add(request, "label", label);
    return send_to_selected(call, *request);
}

static int end_phase(const struct call *call)
{
    AUTO_FREE char *request = xstrdup(call->command->name);
    request_add_work(&request);
    request_add_phase(&request);
    request_add_dump_flags(&request);
    return with_label(call, &request);
}

COMMAND(dump) = {
    .name = "dump",
    .group = GROUP_CONTROL,
    .operands = "[LABEL]",
    .max_operands = 1,
    .summary = "End a phase: write its costs, print the paths, and keep running",
    .details =
        "A label is any UTF-8 text of up to 1,024 bytes, and may repeat. The counters begin\n"
        "again from zero, but live blocks are not forgotten. A terminal gets one line in\n"
        "place of the paths.",
    .examples = "profctl dump \"load complete\"\n"
                "profctl dump --only -p 4242",
    .flags = {work_flags, dump_flags, target_flags},
    .run = end_phase,
};

COMMAND(zero) = {
    .name = "zero",
    .group = GROUP_CONTROL,
    .summary = "Discard the phase so far",
    .examples = "profctl zero -n postgres",
    .flags = {target_flags},
    .run = end_phase,
};

static int mark(const struct call *call)
{
    AUTO_FREE char *request = xstrdup("mark");
    return with_label(call, &request);
}

COMMAND(mark) = {
    .name = "mark",
    .group = GROUP_CONTROL,
    .operands = "LABEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Note this moment on the timeline, without ending the phase",
    .examples = "profctl mark \"cache emptied\"",
    .flags = {target_flags},
    .run = mark,
};
