#include "load/filter.h"

#include <math.h>

#include "model/graph.h"
#include "model/rewrite.h"
#include "model/stack.h"

void filter_stacks(struct profile *profile, const bool *under, bool keep)
{
    for (size_t k = 0; k < profile->metrics.count; k++) {
        struct metric *metric = &profile->metrics.items[k];
        /* The stated error was the whole profile's. A bound still holds. */
        metric->error = metric->kind == METRIC_PEAK ? metric->error : 0;
        for (size_t i = 0; i < profile->samples.count; i++) {
            if (under[profile->samples.items[i].node] == keep)
                continue;
            metric->values[i] = 0;
            if (metric->phase_values)
                metric->phase_values[i] = 0;
        }
    }
}

/* Counts stay whole, and what is rounded off is carried so that the total stays right. */
static double scale(double value, double share, double *carry)
{
    if (share <= 1e-9 || share >= 1 - 1e-9 || value == 0)
        return share < 0.5 ? 0 : value;
    double scaled = round(value * share + *carry);
    *carry += value * share - scaled;
    return scaled;
}

/* `guide` gives the shares. It is the metric itself, except that calls have no inclusive cost. */
static void filter_graph_metric(struct profile *profile, struct metric *metric,
                                const struct metric *guide, const bool *under, bool keep)
{
    AUTO_FREE_ITEMS struct subgraph subgraph = {0};
    CLEANUP(graph_free) struct graph graph = graph_of(profile, guide->values, guide->edge_values);
    graph_subgraph(&graph, under, &subgraph);
    AUTO_FREE double *share_under = graph_share_under(&graph, &subgraph);
    AUTO_FREE double *share_within = graph_share_within(&graph, &subgraph);

    double carry = 0;
    bool estimated = false;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        double share = under[sample->node] ? 1 : share_under[sample->routine];
        estimated |= share > 1e-6 && share < 1 - 1e-6;
        metric->values[i] = scale(metric->values[i], keep ? share : 1 - share, &carry);
    }
    if (estimated)
        profile_note(profile, "Callgrind records calls, not stacks, so under --focus and --ignore "
                              "the costs of functions with other callers too are estimates.");
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        double share = under[edge->node] ? 1 : share_under[edge->caller];
        share += (1 - share) * share_within[edge->callee];
        carry = 0;
        metric->edge_values[i] = scale(metric->edge_values[i], keep ? share : 1 - share, &carry);
    }
}

static void filter(struct profile *profile, const struct word_list *patterns, bool keep)
{
    AUTO_FREE bool *functions = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < patterns->count; i++) {
        if (pattern_mark(profile, patterns->items[i], functions) > 0)
            continue;
        profile_note(profile, "--%s \"%s\" matches no function.", keep ? "focus" : "ignore",
                     patterns->items[i]);
        profile->focus_missed |= keep;
    }
    AUTO_FREE bool *under = tree_mark_under(profile, functions);
    if (!profile_is_graph(profile))
        filter_stacks(profile, under, keep);
    /* The first metric guides others, so it changes last. */
    struct metric *metrics = profile->metrics.items;
    for (size_t i = profile->metrics.count; i-- > 0 && profile_is_graph(profile);)
        filter_graph_metric(profile, &metrics[i], &metrics[metrics[i].kind == METRIC_CALLS ? 0 : i],
                            under, keep);
}

void filter_focus(struct profile *profile, const struct word_list *patterns)
{
    if (patterns->count > 0)
        filter(profile, patterns, true);
}

void filter_ignore(struct profile *profile, const struct word_list *patterns)
{
    if (patterns->count > 0)
        filter(profile, patterns, false);
}

static void keep_unless_inlined(void *context, struct profile *profile, const struct frame *old,
                                struct frame_list *replacements)
{
    (void)context, (void)profile;
    if (!old->inlined)
        VECTOR_PUSH(*replacements, *old);
}

void filter_inlines(struct profile *profile)
{
    profile_rewrite(profile, keep_unless_inlined, NULL);
}
