/* Stacks become calls. A function that is already on the stack is written as "name'2", as callgrind
 * does it, so that inclusive costs count recursion once. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "model/stack.h"
#include "write/export.h"
#include "write/rounding.h"

/* A cost line. A vertex is twice a function's position, plus 1 if it is nested. */
struct record {
    uint32_t vertex, callee; /* the callee is NONE for self cost */
    uint32_t frame;          /* has the file and the line */
    uint32_t row;            /* in `costs` */
    double calls;
};

enum name_space { OBJECTS, FILES, FUNCTIONS, NAME_SPACES };

struct writer {
    const struct profile *profile;
    FILE *stream;
    VECTOR(const struct metric *) events;
    VECTOR(struct record) records;
    VECTOR(double) costs;
    struct id_map site_ids, record_ids, name_ids[NAME_SPACES];
    uint32_t *vertices; /* by node */
};

static struct record *find_record(struct writer *writer, uint32_t vertex, uint32_t frame,
                                  uint32_t callee)
{
    uint32_t *site = id_map_slot(&writer->site_ids, id_pair(vertex, frame));
    *site = *site == NONE ? writer->site_ids.count : *site;
    uint32_t *id = id_map_slot(&writer->record_ids, id_pair(*site, callee));
    if (*id >= writer->records.count) {
        *id = writer->records.count;
        VECTOR_PUSH(writer->records, (struct record){vertex, callee, frame, *id, 0});
        for (size_t k = 0; k < writer->events.count; k++)
            VECTOR_PUSH(writer->costs, 0);
    }
    return &writer->records.items[*id];
}

static double *costs_of(struct writer *writer, const struct record *record)
{
    return &writer->costs.items[record->row * writer->events.count];
}

static void gather_calls_of_stacks(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    AUTO_FREE bool *recursive = tree_mark_recursive(profile, NULL);
    for (size_t i = 0; i < profile->nodes.count; i++)
        writer->vertices[i] = 2 * node_frame(profile, i)->function + recursive[i];
    for (size_t k = 0; k < writer->events.count; k++) {
        AUTO_FREE double *values = tree_self_values(profile, writer->events.items[k]->values);
        tree_accumulate(profile, values);
        for (size_t i = 0; i < profile->nodes.count; i++) {
            uint32_t parent = profile->nodes.items[i].parent;
            if (parent == NONE || values[i] == 0)
                continue;
            const struct record *record =
                find_record(writer, writer->vertices[parent], profile->nodes.items[parent].frame,
                            writer->vertices[i]);
            costs_of(writer, record)[k] += values[i];
        }
    }
}

static uint32_t routine_vertex(const struct profile *profile, uint32_t id)
{
    const struct routine *routine = &profile->routines.items[id];
    return 2 * node_frame(profile, routine->node)->function + routine->nested;
}

static void gather_edges(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct metric *calls = profile_find_metric(profile, "calls");
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t caller = routine_vertex(profile, edge->caller),
                 callee = routine_vertex(profile, edge->callee);
        if (caller == callee && edge->caller != edge->callee)
            continue; /* from a function to a clone of itself */
        struct record *record =
            find_record(writer, caller, profile->nodes.items[edge->node].frame, callee);
        record->calls += calls ? calls->edge_values[i] : 0;
        for (size_t k = 0; k < writer->events.count; k++)
            costs_of(writer, record)[k] += writer->events.items[k]->edge_values[i];
    }
}

static void gather_self_costs(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        uint32_t vertex = profile_is_graph(profile) ? routine_vertex(profile, sample->routine)
                                                    : writer->vertices[sample->node];
        const struct record *record =
            find_record(writer, vertex, profile->nodes.items[sample->node].frame, NONE);
        for (size_t k = 0; k < writer->events.count; k++)
            costs_of(writer, record)[k] += writer->events.items[k]->values[i];
    }
}

static void print_name(struct writer *writer, const char *key, enum name_space space,
                       const char *name)
{
    uint32_t *id = id_map_slot(&writer->name_ids[space], (uintptr_t)name);
    if (*id != NONE) {
        fprintf(writer->stream, "%s=(%u)\n", key, *id);
        return;
    }
    *id = writer->name_ids[space].count;
    fprintf(writer->stream, "%s=(%u) %s\n", key, *id, name[0] ? intern_printable(name) : "???");
}

static const struct function *print_vertex(struct writer *writer, uint32_t vertex, bool is_callee)
{
    const struct function *function = &writer->profile->functions.items[vertex / 2];
    print_name(writer, is_callee ? "cob" : "ob", OBJECTS, function->object);
    print_name(writer, is_callee ? "cfi" : "fl", FILES, function->file);
    print_name(writer, is_callee ? "cfn" : "fn", FUNCTIONS,
               vertex % 2 ? intern_format("%s'2", function->name) : function->name);
    return function;
}

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    return ORDER(a->vertex, b->vertex) ?: ORDER(a->row, b->row);
}

/* What has been printed so far. */
struct cursor {
    uint32_t vertex;
    const char *file;
    uint64_t totals[METRICS_MAX];
    double carries[METRICS_MAX];
};

static void print_record(struct writer *writer, const struct record *record, struct cursor *cursor)
{
    int64_t costs[METRICS_MAX] = {0};
    bool is_empty = true, is_call = record->callee != NONE;
    for (size_t k = 0; k < writer->events.count; k++) {
        costs[k] = whole_number(costs_of(writer, record)[k] / writer->profile->per,
                                is_call ? &(double){0} : &cursor->carries[k]);
        cursor->totals[k] += is_call ? 0 : costs[k];
        is_empty &= costs[k] == 0;
    }
    if (is_empty)
        return;
    if (record->vertex != cursor->vertex) {
        fputc('\n', writer->stream);
        cursor->file = print_vertex(writer, record->vertex, false)->file;
        cursor->vertex = record->vertex;
    }
    const struct frame *frame = &writer->profile->frames.items[record->frame];
    if (frame->file[0] && frame->file != cursor->file)
        print_name(writer, "fi", FILES, cursor->file = frame->file);
    /* Stacks have no counts, and callgrind_annotate takes "calls=0" for self cost. */
    if (is_call)
        fprintf(writer->stream, "calls=%.0f %u\n", fmax(record->calls / writer->profile->per, 1),
                print_vertex(writer, record->callee, true)->line);
    fprintf(writer->stream, "%u", frame->line);
    for (size_t k = 0; k < writer->events.count; k++)
        fprintf(writer->stream, " %" PRId64, costs[k]);
    fputc('\n', writer->stream);
}

static void print_header(struct writer *writer)
{
    fputs("# callgrind format\nversion: 1\ncreator: profctl\n", writer->stream);
    for (const char *cache = intern_printable(writer->profile->caches); strlen(cache) > 3;) {
        int length = (int)strcspn(cache + 3, ";");
        fprintf(writer->stream, "desc: %.2s cache: %.*s\n", cache, length, cache + 3);
        cache += 3 + length;
        cache += strspn(cache, "; ");
    }
    fputs("positions: line\nevents:", writer->stream);
    for (size_t k = 0; k < writer->events.count; k++) {
        fputc(' ', writer->stream);
        for (const char *at = intern_printable(writer->events.items[k]->name); *at; at++)
            fputc(*at == ' ' ? '_' : *at, writer->stream);
    }
    fputc('\n', writer->stream);
}

static void choose_events(struct writer *writer, const struct metric *shown)
{
    const struct profile *profile = writer->profile;
    if (shown->kind != METRIC_CALLS)
        VECTOR_PUSH(writer->events, shown);
    /* Readers work CEst out for themselves. */
    for (const struct metric *metric = profile->metrics.items;
         metric < profile->metrics.items + profile->metrics.count; metric++)
        if (metric != shown && metric->kind != METRIC_CALLS && metric->display != DISPLAY_NEVER &&
            strcmp(metric->name, "CEst") != 0)
            VECTOR_PUSH(writer->events, metric);
}

void write_callgrind(FILE *stream, const struct export_content *content)
{
    struct measure shown = content->measure;
    const struct profile *profile = shown.profile;
    struct writer writer = {profile, stream, .vertices = id_array(profile->nodes.count)};
    choose_events(&writer, shown.metric);
    (profile_is_graph(profile) ? gather_edges : gather_calls_of_stacks)(&writer);
    gather_self_costs(&writer);
    VECTOR_SORT(writer.records, compare_records);

    print_header(&writer);
    struct cursor cursor = {.vertex = NONE};
    for (size_t i = 0; i < writer.records.count && writer.events.count > 0; i++)
        print_record(&writer, &writer.records.items[i], &cursor);
    fputs("\ntotals:", stream);
    for (size_t k = 0; k < writer.events.count; k++)
        fprintf(stream, " %" PRId64, (int64_t)cursor.totals[k]);
    fputc('\n', stream);

    free(writer.events.items);
    free(writer.records.items);
    free(writer.costs.items);
    free(writer.vertices);
    id_map_free(&writer.site_ids);
    id_map_free(&writer.record_ids);
    for (int space = 0; space < NAME_SPACES; space++)
        id_map_free(&writer.name_ids[space]);
}
