#include "target/heap_rates.h"

#include <stdlib.h>

#include "analyze/functions.h"
#include "target/peek.h"

static const char *const metrics[RATE_FIGURE_COUNT] = {"allocs", "bytes", "live"};

static struct rate_row *row_for(struct rate_rows *rows, const struct name_list *names, size_t name)
{
    while (rows->count <= name)
        VECTOR_PUSH(*rows, (struct rate_row){.name = names->functions.items[rows->count].name});
    return &rows->items[name];
}

static struct rate_rows read_counters(struct heap_rates *rates, const struct profile *profile)
{
    struct rate_rows counters = {0};
    for (enum rate_figure figure = 0; figure < RATE_FIGURE_COUNT; figure++) {
        struct measure measure = {profile, profile_find_metric(profile, metrics[figure])};
        if (!measure.metric)
            continue;
        AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
        for (size_t i = 0; i < profile->functions.count; i++)
            if (costs[i].self != 0)
                row_for(&counters, &rates->names, name_list_id(&rates->names, costs[i].function))
                    ->figures[figure] += costs[i].self;
        if (figure == RATE_ALLOCS)
            quality_describe(measure, &rates->notes);
    }
    return counters;
}

static struct process_counters *find_process(struct heap_rates *rates, pid_t pid)
{
    for (size_t i = 0; i < rates->processes.count; i++)
        if (rates->processes.items[i].pid == pid)
            return &rates->processes.items[i];
    VECTOR_PUSH(rates->processes, (struct process_counters){.pid = pid});
    return &rates->processes.items[rates->processes.count - 1];
}

static void add_growth(struct heap_rates *rates, struct process_counters *before,
                       struct process_counters now)
{
    if (before->phase_start != now.phase_start) {
        before->counters.count = 0;
        before->time = now.phase_start;
    }
    double seconds = (double)(now.time - before->time) / 1e9;
    for (size_t name = 0; name < now.counters.count; name++) {
        const double *is = now.counters.items[name].figures;
        const double *was = row_for(&before->counters, &rates->names, name)->figures;
        double *sum = row_for(&rates->rows, &rates->names, name)->figures;
        for (enum rate_figure figure = RATE_ALLOCS; figure <= RATE_BYTES; figure++)
            if (seconds > 0 && is[figure] > was[figure])
                sum[figure] += (is[figure] - was[figure]) / seconds;
        sum[RATE_LIVE] += is[RATE_LIVE];
    }
    free(before->counters.items);
    *before = now;
}

static int add_reply(struct heap_rates *rates, const struct agent *agent, const struct reply *reply)
{
    json_t *details = peek_details(reply);
    if (!details)
        return fail("process %d sent no heap profile", agent->pid);
    struct profile *profile = peek_load(reply, rates->selection, rates->symbolizer);
    if (!profile)
        return -1;
    struct process_counters now = {agent->pid, details_integer(details, "start"),
                                   details_integer(details, "time"), read_counters(rates, profile)};
    add_growth(rates, find_process(rates, agent->pid), now);
    profile_free(profile);
    return 0;
}

static void forget_ended(struct heap_rates *rates, const struct target *target)
{
    size_t kept = 0;
    for (size_t i = 0; i < rates->processes.count; i++) {
        if (agents_get(&target->agents, rates->processes.items[i].pid))
            rates->processes.items[kept++] = rates->processes.items[i];
        else
            free(rates->processes.items[i].counters.items);
    }
    rates->processes.count = kept;
}

/* Only the root has to answer: its descendants come and go. */
enum rates_result heap_rates_update(struct heap_rates *rates, const struct target *target)
{
    const struct agent *agents = target->agents.items;
    size_t count = target->agents.count;
    AUTO_FREE struct reply *replies = xcalloc(count, sizeof(*replies));
    agents_ask(agents, count, "peek profilers=heap", target->selector.timeout_seconds, replies);
    rates->rows.count = rates->notes.count = 0;
    forget_ended(rates, target);
    enum rates_result result = replies[0].gone ? RATES_ENDED : RATES_UPDATED;
    if (replies[0].error && !replies[0].gone) {
        reply_report(&agents[0], &replies[0]);
        result = RATES_FAILED;
    }
    for (size_t i = 0; i < count; i++) {
        if (replies[i].error && !replies[i].gone)
            sentences_add(&rates->notes, "Process %d is left out: %s", agents[i].pid,
                          replies[i].error);
        if (result == RATES_UPDATED && !replies[i].error &&
            add_reply(rates, &agents[i], &replies[i]) != 0)
            result = RATES_FAILED;
        reply_free(&replies[i]);
    }
    return result;
}

void heap_rates_free(struct heap_rates *rates)
{
    for (size_t i = 0; i < rates->processes.count; i++)
        free(rates->processes.items[i].counters.items);
    free(rates->processes.items);
    free(rates->rows.items);
    free(rates->notes.items);
    name_list_free(&rates->names);
    symbolizer_free(rates->symbolizer);
}
