#include "report/source_data.h"

#include <stdlib.h>
#include <string.h>

#include "analyze/functions.h"
#include "base/progress.h"
#include "model/stack.h"
#include "write/listing.h"

void source_lines_free(struct source_lines *lines)
{
    free(lines->all.items);
    id_map_free(&lines->file_ids);
    id_map_free(&lines->part_ids);
    id_map_free(&lines->line_ids);
}

/* Numbers keys in the order in which they are first seen. */
static uint32_t number_of(struct id_map *numbers, uint64_t key)
{
    uint32_t *number = id_map_slot(numbers, key);
    return *number = *number == NONE ? numbers->count - 1 : *number;
}

static uint32_t line_id(struct source_lines *lines, uint32_t name, const struct position_cost *cost)
{
    uint32_t file = number_of(&lines->file_ids, (uintptr_t)cost->file);
    uint32_t part = number_of(&lines->part_ids, id_pair(name, file));
    uint32_t id = number_of(&lines->line_ids, id_pair(part, cost->line));
    if (id == lines->all.count)
        VECTOR_PUSH(lines->all, (struct source_line){id, name, cost->file, cost->line});
    return id;
}

json_t *line_costs_data(struct measure measure, struct source_lines *lines, struct name_list *names)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE double *node_self = tree_self_values(profile, measure.metric->values);
    AUTO_FREE double *node_total = node_totals(measure);
    struct position_costs costs = costs_by_line(profile, EVERY_FUNCTION, node_self, node_total);
    json_t *ids = json_array(), *selves = json_array(), *totals = json_array();
    for (size_t i = 0; i < costs.count; i++) {
        const struct position_cost *cost = &costs.items[i];
        if (cost->line == 0)
            continue;
        uint32_t name = name_list_id(names, &profile->functions.items[cost->function]);
        json_array_append_new(ids, json_integer(line_id(lines, name, cost)));
        json_array_append_new(selves, json_figure(cost->self));
        json_array_append_new(totals, json_figure(cost->total));
    }
    free(costs.items);
    return json_pack("{so so so}", "line", ids, "self", selves, "total", totals);
}

static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return ORDER(a->name, b->name) ?: strcmp(a->file, b->file) ?: ORDER(a->line, b->line);
}

/* One function's lines, in order. NULL if none of its files is found. */
static json_t *source_data(struct listing listing, const struct source_line *lines, size_t count)
{
    struct position_costs costs = {0};
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(costs, (struct position_cost){lines[i].file, .line = lines[i].line});
    CLEANUP(table_free) struct table table = {0};
    struct sentences notes = {0};
    listing.costs = &costs;
    listing.table = &table;
    listing.notes = &notes;
    json_auto_t *listed = listing_add_source(&listing) == 0 ? table_json(&table) : NULL;
    free(costs.items);

    json_t *rows = json_array();
    bool has_text = false;
    for (size_t i = 0, next = 0; i < json_array_size(listed); i++) {
        const json_t *row = json_array_get(listed, i);
        const char *file = details_text(row, "file"), *text = details_text(row, "source");
        json_int_t line = details_integer(row, "line");
        bool has_cost = next < count && lines[next].file == file && lines[next].line == line;
        has_text |= line && text[0];
        if (line)
            json_array_append_new(rows, json_pack("[s I s i]", basename(file), line, text,
                                                  has_cost ? (int)lines[next++].id : -1));
    }
    json_auto_t *data = json_pack("{so so}", "rows", rows, "notes", sentences_data(&notes));
    return has_text ? json_incref(data) : NULL;
}

json_t *sources_data(const struct report *report, struct source_lines *lines,
                     const struct name_list *names)
{
    /* Only the rows' text is used, so the metric doesn't matter. */
    struct listing listing = {.measure.metric = &(struct metric){0},
                              .symbolizer = report->view->input->symbolizer,
                              .source_folder = report->source_folder,
                              .with_context = true};
    json_t *sources = json_object();
    VECTOR_SORT(lines->all, compare_lines);
    const struct source_line *all = lines->all.items;
    for (size_t first = 0, end = 0; first < lines->all.count; first = end) {
        progress_update("reading sources", first, lines->all.count);
        while (end < lines->all.count && all[end].name == all[first].name)
            end++;
        listing.function = &names->functions.items[all[first].name];
        json_t *source = source_data(listing, all + first, end - first);
        if (source)
            json_object_set_new(sources, intern_format("%u", all[first].name), source);
    }
    return sources;
}
