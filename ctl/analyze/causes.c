#include "analyze/causes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/inlining.h"
#include "analyze/wait_causes.h"
#include "model/amount.h"
#include "model/stack.h"

enum evidence {
    CALLS,
    ALLOCS,
    BYTES,
    TEMPORARY,
    REGROWN,
    REGROWN_FROM,
    REGROWN_TO,
    EVIDENCE_KINDS
};
static const char *const evidence_metrics[] = {"calls",   "allocs",       "bytes",     "temporary",
                                               "regrown", "regrown-from", "regrown-to"};

enum { SIZE_CLASSES = 64 };

/* One of the two profiles. Arrays are by function. */
struct side {
    struct measure measure;
    double *self[EVIDENCE_KINDS]; /* NULL where the profile has no such metric */
    uint32_t *costliest_node;     /* of those whose innermost frame is the function's */
    struct id_map class_ids;      /* by function and size class */
    VECTOR(double) class_allocs;
    struct function_waits waits;
    struct inlining_change *only_called; /* here, and inlined on the other side */
    uint32_t *callee_only_called;        /* the costliest such function that it calls, or NONE */
};

struct causes {
    struct side before, after;
};

static double *self_costs(const struct profile *profile, const struct metric *metric)
{
    double *self = xcalloc(profile->functions.count, sizeof(*self));
    for (size_t i = 0; i < profile->samples.count; i++)
        self[node_frame(profile, profile->samples.items[i].node)->function] +=
            metric->values[i] / profile->per;
    return self;
}

static void find_costliest_nodes(struct side *side)
{
    const struct profile *profile = side->measure.profile;
    AUTO_FREE double *costs = tree_self_values(profile, side->measure.metric->values);
    side->costliest_node = id_array(profile->functions.count);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t *costliest = &side->costliest_node[node_frame(profile, i)->function];
        if (node_frame(profile, i)->line && costs[i] > (*costliest == NONE ? 0 : costs[*costliest]))
            *costliest = i;
    }
}

static void count_size_classes(struct side *side, const struct metric *allocs)
{
    const struct profile *profile = side->measure.profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        if (sample->size == 0)
            continue;
        uint32_t *id =
            id_map_slot(&side->class_ids, id_pair(node_frame(profile, sample->node)->function,
                                                  __builtin_ctzll(sample->size)));
        if (*id >= side->class_allocs.count) {
            *id = side->class_allocs.count;
            VECTOR_PUSH(side->class_allocs, 0);
        }
        side->class_allocs.items[*id] += allocs->values[i] / profile->per;
    }
}

static void measure_side(struct side *side, struct measure measure)
{
    side->measure = measure;
    for (int kind = 0; kind < EVIDENCE_KINDS; kind++) {
        const struct metric *metric = profile_find_metric(measure.profile, evidence_metrics[kind]);
        if (metric)
            side->self[kind] = self_costs(measure.profile, metric);
        if (metric && kind == ALLOCS)
            count_size_classes(side, metric);
    }
    find_costliest_nodes(side);
    side->waits = function_waits_measure(measure);
}

static void find_inlining_changes(struct side *side, const struct call_pairs *own,
                                  const struct call_pairs *other)
{
    size_t count = side->measure.profile->functions.count;
    side->only_called = inlining_changes(other, own);
    side->callee_only_called = id_array(count);
    for (size_t i = 0; i < count; i++) {
        const struct inlining_change *change = &side->only_called[i];
        if (!change->certain)
            continue;
        uint32_t *costliest = &side->callee_only_called[change->caller];
        if (*costliest == NONE || change->cost > side->only_called[*costliest].cost)
            *costliest = i;
    }
}

struct causes *causes_new(struct measure before, struct measure after)
{
    struct causes *causes = xcalloc(1, sizeof(*causes));
    measure_side(&causes->before, before);
    measure_side(&causes->after, after);
    CLEANUP(call_pairs_free) struct call_pairs pairs_before = call_pairs_gather(before);
    CLEANUP(call_pairs_free) struct call_pairs pairs_after = call_pairs_gather(after);
    find_inlining_changes(&causes->before, &pairs_before, &pairs_after);
    find_inlining_changes(&causes->after, &pairs_after, &pairs_before);
    return causes;
}

static void side_free(struct side *side)
{
    for (int kind = 0; kind < EVIDENCE_KINDS; kind++)
        free(side->self[kind]);
    function_waits_free(&side->waits);
    free(side->costliest_node);
    free(side->class_allocs.items);
    free(side->only_called);
    free(side->callee_only_called);
    id_map_free(&side->class_ids);
}

void causes_free(struct causes *causes)
{
    side_free(&causes->before);
    side_free(&causes->after);
    free(causes);
}

/* One function on both sides, and what has been said of it. */
struct explanation {
    const struct causes *causes;
    uint32_t before, after;
    struct change change;
    const char *text;
};

PRINTF_LIKE(2, 3) static void add_clause(struct explanation *explanation, const char *format, ...)
{
    const char *clause = INTERN_ARGUMENTS(format);
    explanation->text =
        intern_format("%s%s%s", explanation->text, explanation->text[0] ? ", " : "", clause);
}

static struct change evidence(const struct explanation *explanation, enum evidence kind)
{
    const double *before = explanation->causes->before.self[kind],
                 *after = explanation->causes->after.self[kind];
    return (struct change){before && explanation->before != NONE ? before[explanation->before] : 0,
                           after && explanation->after != NONE ? after[explanation->after] : 0, 0};
}

static double growth(struct change change)
{
    return change.after - change.before;
}

static bool differs(double before, double after)
{
    return fabs(after - before) > 0.02 * fmax(fabs(before), fabs(after));
}

static bool explain_inlining(struct explanation *explanation, const struct side *side,
                             uint32_t function, const char *what, const char *otherwise)
{
    if (function == NONE || side->only_called[function].caller == NONE)
        return false;
    const struct inlining_change *change = &side->only_called[function];
    if (!change->certain && change_is_noise(explanation->change))
        return false;
    add_clause(explanation, "%s into %s%s", what,
               side->measure.profile->functions.items[change->caller].name,
               change->certain ? "" : otherwise);
    return true;
}

static void explain_callee(struct explanation *explanation, const struct side *side,
                           uint32_t function, const char *what)
{
    if (function != NONE && side->callee_only_called[function] != NONE)
        add_clause(explanation, "%s %s into it",
                   side->measure.profile->functions.items[side->callee_only_called[function]].name,
                   what);
}

static void explain_calls(struct explanation *explanation, bool inlining_changed)
{
    const struct metric *metric = explanation->causes->after.measure.metric;
    struct change calls = evidence(explanation, CALLS);
    if (metric->kind == METRIC_CALLS)
        return;
    if (calls.before == 0 || calls.after == 0) {
        if (growth(calls) != 0 && (inlining_changed || explanation->before == NONE))
            add_clause(explanation, "%s calls", amount_signed(growth(calls), UNIT_COUNT).text);
        return;
    }
    if (differs(calls.before, calls.after))
        add_clause(explanation, "%s calls (%s to %s)", growth(calls) > 0 ? "more" : "fewer",
                   amount(calls.before, UNIT_COUNT).text, amount(calls.after, UNIT_COUNT).text);
    double each_before = explanation->change.before / calls.before;
    double each_after = explanation->change.after / calls.after;
    /* The cost of inlined copies comes with no calls to divide it by. */
    if (!inlining_changed && differs(each_before, each_after))
        add_clause(explanation, "%s calls (%s to %s %s each)",
                   each_after > each_before ? "dearer" : "cheaper",
                   amount(each_before, metric->unit).text, amount(each_after, metric->unit).text,
                   metric->name);
}

static double class_allocs(const struct side *side, uint32_t function, unsigned size_class)
{
    uint32_t id =
        function == NONE ? NONE : id_map_get(&side->class_ids, id_pair(function, size_class));
    return id < side->class_allocs.count ? side->class_allocs.items[id] : 0;
}

/* The size classes that hold a fair part of a change in the number of allocations. */
static void name_size_classes(struct explanation *explanation, double change)
{
    const char *list = "";
    size_t count = 0;
    for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++) {
        double own = class_allocs(&explanation->causes->after, explanation->after, size_class) -
                     class_allocs(&explanation->causes->before, explanation->before, size_class);
        if (own / change >= 0.25)
            list = intern_format("%s%s%s", list, count++ ? " and " : "",
                                 amount_size_class(UINT64_C(1) << size_class).text);
    }
    if (count > 0)
        add_clause(explanation, "size class%s %s", count > 1 ? "es" : "", list);
}

static void explain_allocations(struct explanation *explanation)
{
    struct change allocs = evidence(explanation, ALLOCS), bytes = evidence(explanation, BYTES);
    double more = growth(allocs), temporaries = growth(evidence(explanation, TEMPORARY));
    double regrown = growth(evidence(explanation, REGROWN));
    /* A rise is never explained by a fall, nor a fall by a rise. */
    double direction = growth(explanation->change);
    bool mostly_temporary =
        temporaries * direction >= 0 && temporaries != 0 && fabs(temporaries) >= fabs(more) / 2;
    bool count_explains = more * direction >= 0 && differs(allocs.before, allocs.after);
    if (mostly_temporary)
        add_clause(explanation, "%s temporaries", amount_signed(temporaries, UNIT_COUNT).text);
    else if (count_explains)
        add_clause(explanation, "%s allocations", amount_signed(more, UNIT_COUNT).text);

    double from = growth(evidence(explanation, REGROWN_FROM)),
           to = growth(evidence(explanation, REGROWN_TO));
    if (regrown != 0 && fabs(regrown) >= fabs(more) / 4 && from / regrown >= 0 &&
        to / regrown > from / regrown)
        add_clause(explanation, "%s %sregrown to %s",
                   amount(round(from / regrown), UNIT_BYTES).text, regrown > 0 ? "" : "no longer ",
                   amount(round(to / regrown), UNIT_BYTES).text);
    if (count_explains)
        name_size_classes(explanation, more);
    else if (allocs.before > 0 && allocs.after > 0 && growth(bytes) * direction >= 0 &&
             differs(bytes.before, bytes.after))
        add_clause(explanation, "%s blocks (%s to %s on average)",
                   growth(bytes) > 0 ? "larger" : "smaller",
                   amount(round(bytes.before / allocs.before), UNIT_BYTES).text,
                   amount(round(bytes.after / allocs.after), UNIT_BYTES).text);
}

static const char *place_of(const struct side *side, uint32_t function)
{
    const struct profile *profile = side->measure.profile;
    if (side->costliest_node[function] == NONE || profile->grouped)
        return intern("");
    const struct frame *frame = node_frame(profile, side->costliest_node[function]);
    return intern_format("%s:%u", basename(frame->file), frame->line);
}

struct cause causes_explain(const struct causes *causes, uint32_t before, uint32_t after,
                            struct change change)
{
    struct explanation explanation = {causes, before, after, change, intern("")};
    bool is_inlining =
        explain_inlining(&explanation, &causes->after, after, "is no longer inlined",
                         ", or is new") ||
        explain_inlining(&explanation, &causes->before, before, "is newly inlined", ", or is gone");
    if (!change_is_noise(change)) {
        if (causes->before.self[CALLS] && causes->after.self[CALLS] &&
            !causes->after.measure.profile->grouped)
            explain_calls(&explanation, is_inlining);
        if (causes->before.self[ALLOCS] && causes->after.self[ALLOCS])
            explain_allocations(&explanation);
        const char *waiting =
            wait_cause(&causes->before.waits, before, &causes->after.waits, after);
        if (waiting[0])
            add_clause(&explanation, "%s", waiting);
    }
    if (explanation.text[0] || (!change_is_noise(change) && change.before != change.after)) {
        explain_callee(&explanation, &causes->after, after, "is no longer inlined");
        explain_callee(&explanation, &causes->before, before, "is newly inlined");
    }
    bool is_there_now = after != NONE && causes->after.costliest_node[after] != NONE;
    const char *place = is_there_now     ? place_of(&causes->after, after)
                        : before != NONE ? place_of(&causes->before, before)
                                         : intern("");
    return (struct cause){explanation.text, place, is_inlining};
}
