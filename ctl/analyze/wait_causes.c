#include "analyze/wait_causes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/locks.h"

/* What follows "waits". */
static const char *const objects[REASON_COUNT] = {
    [REASON_READY] = "for a CPU",          [REASON_LOCK] = "for a lock",
    [REASON_CONDITION] = "on a condition", [REASON_DISK] = "for the disk",
    [REASON_NETWORK] = "for a socket",     [REASON_PIPE] = "for a pipe",
    [REASON_POLL] = "for events",          [REASON_SLEEP] = "in a sleep",
    [REASON_CHILD] = "for a child",
};

struct function_waits function_waits_measure(struct measure measure)
{
    const struct profile *profile = measure.profile;
    /* A holder doesn't wait, and a count has no length. */
    if (profile->kind != PROFILE_WALL || measure.metric->unit != UNIT_NANOSECONDS ||
        strcmp(measure.metric->name, "lock-held") == 0)
        return (struct function_waits){0};
    struct function_waits waits = {xcalloc(profile->functions.count, sizeof(*waits.by_reason)),
                                   lock_holders_by_waiter(profile)};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        waits.by_reason[node_frame(profile, sample->node)->function][sample->wait.reason] +=
            measure.metric->values[i] / profile->per;
    }
    return waits;
}

void function_waits_free(struct function_waits *waits)
{
    free(waits->by_reason);
    free(waits->holders);
}

const char *wait_cause(const struct function_waits *before, uint32_t old_function,
                       const struct function_waits *after, uint32_t new_function)
{
    static const double none[REASON_COUNT];
    if (!before->by_reason || !after->by_reason)
        return "";
    const double *old = old_function != NONE ? before->by_reason[old_function] : none;
    const double *new = new_function != NONE ? after->by_reason[new_function] : none;
    enum wait_reason most = REASON_RUNNING;
    for (enum wait_reason reason = 0; reason < REASON_COUNT; reason++)
        if (fabs(new[reason] - old[reason]) > fabs(new[most] - old[most]))
            most = reason;
    if (!objects[most])
        return "";
    bool rose = new[most] > old[most];
    const char *verb = rose ? (old[most] < new[most] / 20 ? "now waits" : "waits longer")
                            : (new[most] < old[most] / 20 ? "no longer waits" : "waits less");
    const struct function *holder = most != REASON_LOCK ? NULL
                                    : rose              ? after->holders[new_function]
                                                        : before->holders[old_function];
    return intern_format("%s %s%s%s", verb, objects[most], holder ? " held by " : "",
                         holder ? holder->name : "");
}

struct ranked_cost {
    struct function_cost cost;
    double stalled;
    size_t position;
};

static int compare_stalled(const void *left, const void *right)
{
    const struct ranked_cost *a = left, *b = right;
    return ORDER(b->stalled, a->stalled) ?: ORDER(a->position, b->position);
}

void waits_put_stalled_first(struct measure measure, struct function_cost *costs, size_t count)
{
    CLEANUP(function_waits_free) struct function_waits waits = function_waits_measure(measure);
    if (!waits.by_reason)
        return;
    AUTO_FREE struct ranked_cost *ranked = xcalloc(count, sizeof(*ranked));
    for (size_t i = 0; i < count; i++) {
        const double *times = waits.by_reason[costs[i].function - measure.profile->functions.items];
        ranked[i] = (struct ranked_cost){costs[i], times[REASON_LOCK] + times[REASON_DISK], i};
    }
    qsort(ranked, count, sizeof(*ranked), compare_stalled);
    for (size_t i = 0; i < count; i++)
        costs[i] = ranked[i].cost;
}
