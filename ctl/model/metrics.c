#include "model/metrics.h"

#include <string.h>

#include "base/memory.h"

static const char *const profiler_names[] = {
    [PROFILE_CPU] = "cpu",     [PROFILE_WALL] = "wall",
    [PROFILE_HEAP] = "heap",   [PROFILE_CALLGRIND] = "callgrind",
    [PROFILE_OTHER] = "other",
};

const struct metric_type metric_types[] = {
    {"cpu", PROFILE_CPU, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_BY_DEFAULT, "CPU time", NULL},
    {"samples", PROFILE_CPU, UNIT_COUNT, METRIC_COUNTER, DISPLAY_ON_REQUEST, "samples taken", NULL},
    {"wall", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_ON_REQUEST,
     "the threads' lives: on a CPU, ready or asleep", NULL},
    {"blocked", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_BY_DEFAULT, "time asleep",
     NULL},
    {"lock-wait", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_IN_PHASES,
     "time waiting for locks, charged to the waiter", NULL},
    {"lock-held", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_ON_REQUEST,
     "time waiting for locks, charged to the holder", NULL},
    {"lock-waits", PROFILE_WALL, UNIT_COUNT, METRIC_COUNTER, DISPLAY_ON_REQUEST, "waits for locks",
     NULL},
    {"lock-longest", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_NEVER,
     "the longest of a sample's waits for a lock", NULL},
    {"wall-samples", PROFILE_WALL, UNIT_COUNT, METRIC_COUNTER, DISPLAY_NEVER,
     "times that a thread was seen at a stack", NULL},
    {"stretch", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_NEVER,
     "the length of one long sleep, in a sample of its own", NULL},
    {"stretch-start", PROFILE_WALL, UNIT_NANOSECONDS, METRIC_COUNTER, DISPLAY_NEVER,
     "when that sleep began, since the epoch", NULL},
    {"allocs", PROFILE_HEAP, UNIT_COUNT, METRIC_COUNTER, DISPLAY_BY_DEFAULT, "allocations",
     "alloc_objects"},
    {"bytes", PROFILE_HEAP, UNIT_BYTES, METRIC_COUNTER, DISPLAY_BY_DEFAULT, "bytes requested",
     "alloc_space"},
    {"temporary", PROFILE_HEAP, UNIT_COUNT, METRIC_COUNTER, DISPLAY_IN_PHASES,
     "allocations that their thread freed before it made another", NULL},
    {"live", PROFILE_HEAP, UNIT_BYTES, METRIC_LEVEL, DISPLAY_IN_PHASES,
     "bytes still allocated at the dump", "inuse_space"},
    {"live-blocks", PROFILE_HEAP, UNIT_COUNT, METRIC_LEVEL, DISPLAY_ON_REQUEST,
     "blocks still allocated at the dump", "inuse_objects"},
    {"peak", PROFILE_HEAP, UNIT_BYTES, METRIC_PEAK, DISPLAY_IN_PHASES,
     "bytes held at the heap's highest point", NULL},
    {"lost", PROFILE_HEAP, UNIT_BYTES, METRIC_LEVEL, DISPLAY_IN_PHASES,
     "live bytes that nothing points to, at a dump with --find-leaks", NULL},
    {"mapped", PROFILE_HEAP, UNIT_BYTES, METRIC_LEVEL, DISPLAY_ON_REQUEST,
     "bytes that the program has mapped itself, and its threads' stacks", NULL},
    {"pool-allocs", PROFILE_HEAP, UNIT_COUNT, METRIC_COUNTER, DISPLAY_BY_DEFAULT,
     "blocks taken from a pool that --pool names", NULL},
    {"pool-bytes", PROFILE_HEAP, UNIT_BYTES, METRIC_COUNTER, DISPLAY_IN_PHASES,
     "the bytes that they asked for", NULL},
    {"regrown", PROFILE_HEAP, UNIT_COUNT, METRIC_COUNTER, DISPLAY_ON_REQUEST,
     "reallocs that grew a block", NULL},
    {"regrown-from", PROFILE_HEAP, UNIT_BYTES, METRIC_COUNTER, DISPLAY_NEVER,
     "the sizes of those blocks before", NULL},
    {"regrown-to", PROFILE_HEAP, UNIT_BYTES, METRIC_COUNTER, DISPLAY_NEVER,
     "the sizes of those blocks afterwards", NULL},
    {"Ir", PROFILE_CALLGRIND, UNIT_COUNT, METRIC_COUNTER, DISPLAY_ON_REQUEST,
     "instructions executed", NULL},
    {"CEst", PROFILE_CALLGRIND, UNIT_COUNT, METRIC_COUNTER, DISPLAY_IN_PHASES,
     "estimated cycles: instructions + 10 for each L1 miss + 100 for each last-level miss", NULL},
    {"calls", PROFILE_CALLGRIND, UNIT_COUNT, METRIC_CALLS, DISPLAY_IN_PHASES, "function calls",
     NULL},
    {0},
};

const struct metric_type *metric_type_find(const char *name)
{
    for (const struct metric_type *type = metric_types; type->name; type++)
        if (strcmp(type->name, name) == 0 || (type->go_name && strcmp(type->go_name, name) == 0))
            return type;
    return NULL;
}

enum profile_kind metric_profiler(const char *name)
{
    const struct metric_type *type = metric_type_find(name);
    return type ? type->profiler : PROFILE_CALLGRIND;
}

const char *profiler_name(enum profile_kind kind)
{
    return profiler_names[kind];
}

enum profile_kind profiler_named(const char *name)
{
    enum profile_kind kind = 0;
    while (kind < PROFILE_OTHER && strcmp(profiler_names[kind], name) != 0)
        kind++;
    return kind;
}

char *profiler_list(const bool *marks, const char *separator)
{
    char *list = xstrdup("");
    for (enum profile_kind kind = 0; kind < PROFILE_OTHER; kind++) {
        if (marks && !marks[kind])
            continue;
        AUTO_FREE char *before = list;
        list = xformat("%s%s%s", before, before[0] ? separator : "", profiler_names[kind]);
    }
    return list;
}
