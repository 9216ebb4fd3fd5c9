#include "analyze/inlining.h"

#include <stdlib.h>
#include <xxhash.h>

#include "model/names.h"
#include "model/stack.h"

static uint64_t key_of(const void *first, uint64_t second)
{
    return XXH3_64bits_withSeed(&second, sizeof(second), (uintptr_t)first);
}

/* By stems, since a name that was put together from DWARF may spell a parameter differently. */
static uint64_t stems_key(const struct profile *profile, const struct call_pair *pair)
{
    return key_of(name_stem(profile->functions.items[pair->caller].name),
                  (uintptr_t)name_stem(profile->functions.items[pair->function].name));
}

static void add_pair(struct call_pairs *pairs, struct id_map *ids, uint32_t caller,
                     const struct frame *frame, double cost)
{
    if (cost <= 0 || caller == frame->function)
        return;
    uint32_t id = FIND_OR_PUSH(pairs->all, ids, id_pair(caller, frame->function),
                               (struct call_pair){caller, frame->function, 0, 0});
    *(frame->inlined ? &pairs->all.items[id].inlined : &pairs->all.items[id].called) += cost;
}

struct call_pairs call_pairs_gather(struct measure measure)
{
    const struct profile *profile = measure.profile;
    struct call_pairs pairs = {profile,
                               .total = measure_total(measure, EVERY_PHASE) * profile->per};
    CLEANUP(id_map_free) struct id_map ids = {0};
    AUTO_FREE double *costs = tree_self_values(profile, measure.metric->values);
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        costs[edge->node] += measure.metric->edge_values[i];
        add_pair(&pairs, &ids, node_frame(profile, edge->node)->function,
                 node_frame(profile, profile->routines.items[edge->callee].node),
                 measure.metric->edge_values[i]);
    }
    tree_accumulate(profile, costs);
    for (size_t i = 0; i < profile->nodes.count; i++)
        if (profile->nodes.items[i].parent != NONE)
            add_pair(&pairs, &ids, node_frame(profile, profile->nodes.items[i].parent)->function,
                     node_frame(profile, i), costs[i]);
    /* Of overloads, one that is inlined stands for them all. */
    for (size_t i = 0; i < pairs.all.count; i++) {
        uint32_t *id = id_map_slot(&pairs.by_names, stems_key(profile, &pairs.all.items[i]));
        if (*id == NONE || pairs.all.items[i].called == 0)
            *id = i;
    }
    return pairs;
}

void call_pairs_free(struct call_pairs *pairs)
{
    free(pairs->all.items);
    id_map_free(&pairs->by_names);
}

/* What a profile shows of each function's source, for when it has no inlined frames. */
struct lines_seen {
    struct id_map lines; /* by function, file and line */
    uint32_t *last_line; /* by function, in its own file */
    bool *is_resolved;   /* by function: inlined calls within it would show as frames */
};

static uint64_t line_key(const char *function, const struct frame *frame)
{
    return key_of(function, key_of(frame->file, frame->line));
}

static struct lines_seen see_lines(const struct profile *profile)
{
    struct lines_seen seen = {.last_line = xcalloc(profile->functions.count, sizeof(uint32_t)),
                              .is_resolved = xcalloc(profile->functions.count, sizeof(bool))};
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        const struct function *function = &profile->functions.items[frame->function];
        if (frame->line == 0)
            continue;
        *id_map_slot(&seen.lines, line_key(function->name, frame)) = 0;
        if (frame->file == function->file && frame->line > seen.last_line[frame->function])
            seen.last_line[frame->function] = frame->line;
        seen.is_resolved[frame->function] |= function->line != 0;
    }
    return seen;
}

static void lines_seen_free(struct lines_seen *seen)
{
    id_map_free(&seen->lines);
    free(seen->last_line);
    free(seen->is_resolved);
}

struct comparison {
    const struct call_pairs *inlining, *calling;
    struct lines_seen inlining_lines, calling_lines;
};

static uint32_t counterpart(const struct comparison *comparison, uint32_t function)
{
    const char *name = comparison->calling->profile->functions.items[function].name;
    return id_map_get(&comparison->inlining->profile->function_ids, (uintptr_t)name);
}

/* Callgrind charges inlined code to its holder, but at the inlined function's lines. Within one
 * file that is evidence only if the holder has not moved. */
static void confirm_by_lines(const struct comparison *comparison, struct inlining_change *changes)
{
    const struct profile *profile = comparison->calling->profile;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        struct inlining_change *change = &changes[frame->function];
        if (change->caller == NONE || change->certain || frame->line == 0)
            continue;
        const struct function *caller = &profile->functions.items[change->caller];
        bool has_moved =
            comparison->calling_lines.last_line[change->caller] !=
            comparison->inlining_lines.last_line[counterpart(comparison, change->caller)];
        change->certain =
            (frame->file != caller->file || !has_moved) &&
            id_map_get(&comparison->inlining_lines.lines, line_key(caller->name, frame)) != NONE;
    }
}

static struct inlining_change judge(const struct comparison *comparison,
                                    const struct call_pair *call)
{
    const struct call_pairs *inlining = comparison->inlining;
    const struct profile *profile = comparison->calling->profile;
    struct inlining_change unchanged = {NONE, false, 0};
    bool is_sampled = profile->sources.items[0].sampled_in_time;
    if (call->called <= (is_sampled ? comparison->calling->total / 100 : 0) ||
        profile->functions.items[call->function].unnamed)
        return unchanged;
    const char *holder = profile->functions.items[call->caller].object;
    const char *build = profile_build_id(profile, holder);
    if (build[0] && build == profile_build_id(inlining->profile, holder))
        return unchanged;
    uint32_t known = id_map_get(&inlining->by_names, stems_key(profile, call));
    if (known != NONE) {
        /* A call that a few samples could have missed proves nothing. */
        bool was_inlined = inlining->all.items[known].called == 0 &&
                           (!is_sampled || call->inlined < call->called / 10);
        return was_inlined ? (struct inlining_change){call->caller, true, call->called} : unchanged;
    }
    uint32_t caller = counterpart(comparison, call->caller);
    bool would_show =
        caller != NONE && !is_sampled && comparison->inlining_lines.is_resolved[caller];
    const char *object = profile->functions.items[call->function].object;
    bool is_one_binary = object == holder && (object[0] || profile_is_graph(profile));
    if (caller == NONE || would_show || !is_one_binary ||
        counterpart(comparison, call->function) != NONE)
        return unchanged;
    return (struct inlining_change){call->caller, false, call->called};
}

struct inlining_change *inlining_changes(const struct call_pairs *inlining,
                                         const struct call_pairs *calling)
{
    const struct profile *profile = calling->profile;
    struct inlining_change *changes = xcalloc(profile->functions.count, sizeof(*changes));
    for (size_t i = 0; i < profile->functions.count; i++)
        changes[i].caller = NONE;
    if (profile->grouped)
        return changes;
    struct comparison comparison = {inlining, calling, see_lines(inlining->profile),
                                    see_lines(profile)};
    for (size_t i = 0; i < calling->all.count; i++) {
        struct inlining_change change = judge(&comparison, &calling->all.items[i]);
        struct inlining_change *best = &changes[calling->all.items[i].function];
        if (change.certain != best->certain ? change.certain : change.cost > best->cost)
            *best = change;
    }
    confirm_by_lines(&comparison, changes);
    lines_seen_free(&comparison.inlining_lines);
    lines_seen_free(&comparison.calling_lines);
    return changes;
}
