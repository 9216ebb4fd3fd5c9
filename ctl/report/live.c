#include "report/live.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/functions.h"

static const char *const metrics[LIVE_FIGURE_COUNT] = {"allocs", "bytes", "live"};

static struct live_row *row_for(struct live_rows *rows, const struct name_list *names, size_t name)
{
    while (rows->count <= name)
        VECTOR_PUSH(*rows, (struct live_row){.name = names->functions.items[rows->count].name});
    return &rows->items[name];
}

static struct live_rows read_counters(struct live *live, const struct profile *profile)
{
    struct live_rows counters = {0};
    for (enum live_figure figure = 0; figure < LIVE_FIGURE_COUNT; figure++) {
        struct measure measure = {profile, profile_find_metric(profile, metrics[figure])};
        if (!measure.metric)
            continue;
        AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
        for (size_t i = 0; i < profile->functions.count; i++)
            if (costs[i].self != 0)
                row_for(&counters, &live->names, name_list_id(&live->names, costs[i].function))
                    ->figures[figure] += costs[i].self;
        if (figure == LIVE_ALLOCS)
            quality_describe(measure, &live->notes);
    }
    return counters;
}

static struct live_process *find_process(struct live *live, pid_t pid)
{
    for (size_t i = 0; i < live->processes.count; i++)
        if (live->processes.items[i].pid == pid)
            return &live->processes.items[i];
    VECTOR_PUSH(live->processes, (struct live_process){.pid = pid});
    return &live->processes.items[live->processes.count - 1];
}

static void add_growth(struct live *live, struct live_process *before, struct live_process now)
{
    if (before->phase_start != now.phase_start) {
        before->counters.count = 0;
        before->time = now.phase_start;
    }
    double seconds = (double)(now.time - before->time) / 1e9;
    for (size_t name = 0; name < now.counters.count; name++) {
        const double *is = now.counters.items[name].figures;
        const double *was = row_for(&before->counters, &live->names, name)->figures;
        double *sum = row_for(&live->rows, &live->names, name)->figures;
        for (enum live_figure figure = LIVE_ALLOCS; figure <= LIVE_BYTES; figure++)
            if (seconds > 0 && is[figure] > was[figure])
                sum[figure] += (is[figure] - was[figure]) / seconds;
        sum[LIVE_HELD] += is[LIVE_HELD];
    }
    free(before->counters.items);
    *before = now;
}

static int take_in(struct live *live, const struct agent *agent, const struct reply *reply)
{
    json_t *details = json_array_get(json_object_get(reply->json, "parts"), 0);
    if (!details || reply->descriptor_count == 0)
        return fail("process %d sent no heap profile", agent->pid);
    struct profile *profile =
        input_load_part(reply->descriptors[0], details, live->selection, live->symbolizer);
    if (!profile)
        return -1;
    struct live_process now = {agent->pid, details_integer(details, "start"),
                               details_integer(details, "time"), read_counters(live, profile)};
    add_growth(live, find_process(live, agent->pid), now);
    profile_free(profile);
    return 0;
}

static void forget_ended(struct live *live, const struct target *target)
{
    size_t kept = 0;
    for (size_t i = 0; i < live->processes.count; i++) {
        if (agents_get(&target->agents, live->processes.items[i].pid))
            live->processes.items[kept++] = live->processes.items[i];
        else
            free(live->processes.items[i].counters.items);
    }
    live->processes.count = kept;
}

/* Only the root has to answer: its descendants come and go. */
enum live_result live_look(struct live *live, const struct target *target)
{
    const struct agent *agents = target->agents.items;
    size_t count = target->agents.count;
    AUTO_FREE struct reply *replies = xcalloc(count, sizeof(*replies));
    link_ask_all(agents, count, "peek profilers=heap", target->selector.timeout_seconds, replies);
    live->rows.count = live->notes.count = 0;
    forget_ended(live, target);
    enum live_result result = replies[0].gone ? LIVE_ENDED : LIVE_SEEN;
    if (replies[0].error && !replies[0].gone) {
        link_report(&agents[0], &replies[0]);
        result = LIVE_FAILED;
    }
    for (size_t i = 0; i < count; i++) {
        if (replies[i].error && !replies[i].gone)
            sentences_add(&live->notes, "Process %d is left out: %s", agents[i].pid,
                          replies[i].error);
        if (result == LIVE_SEEN && !replies[i].error && take_in(live, &agents[i], &replies[i]) != 0)
            result = LIVE_FAILED;
        reply_free(&replies[i]);
    }
    return result;
}

void live_free(struct live *live)
{
    for (size_t i = 0; i < live->processes.count; i++)
        free(live->processes.items[i].counters.items);
    free(live->processes.items);
    free(live->rows.items);
    free(live->notes.items);
    name_list_free(&live->names);
    symbolizer_free(live->symbolizer);
}
