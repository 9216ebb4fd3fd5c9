#include <stdlib.h>

#include "analyze/functions.h"
#include "cmd/input_flags.h"
#include "model/amount.h"
#include "model/stack.h"
#include "write/listing.h"

static struct {
    bool instructions;
    const char *source_folder;
} options;

static const struct flag annotate_flags[] = {
    {.name = "asm",
     .help = "show instructions; needs the binary, and objdump",
     .given = &options.instructions},
    {.name = "source-dir",
     .value = "DIR",
     .help = "look for source files under DIR first",
     .text = &options.source_folder},
    {0},
};

struct annotation {
    struct output *output;
    struct listing listing;
    double *node_self, *node_total;
};

/* People get a table for each function, and scripts one for them all. */
static int add_function(struct annotation *annotation, const struct function_cost *cost)
{
    struct listing *listing = &annotation->listing;
    const struct profile *profile = listing->measure.profile;
    const struct metric *metric = listing->measure.metric;
    struct position_costs costs = (options.instructions ? costs_by_address : costs_by_line)(
        profile, cost->function - profile->functions.items, annotation->node_self,
        annotation->node_total);
    /* A graph's recursive calls can overlap. */
    for (size_t i = 0; i < costs.count; i++)
        costs.items[i].total =
            costs.items[i].total < cost->total ? costs.items[i].total : cost->total;
    listing->function = cost->function;
    listing->costs = &costs;
    int result =
        options.instructions ? listing_add_instructions(listing) : listing_add_source(listing);
    listing->costs = NULL;
    free(costs.items);
    if (result == 0 && listing->with_context) {
        listing->table->title = intern_format("%s: %s self, %s total (%s)", cost->function->name,
                                              amount(cost->self, metric->unit).text,
                                              amount(cost->total, metric->unit).text, metric->name);
        output_table(annotation->output, listing->table);
    }
    return result;
}

static int annotate(const struct call *call, struct output *output, const struct view *view,
                    struct measure measure)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE bool *members = xcalloc(profile->functions.count, sizeof(bool));
    pattern_mark(profile, call->operands.items[call->operands.count - 1], members);
    size_t count;
    AUTO_FREE struct function_cost *costs = member_costs(measure, members, &count);

    CLEANUP(table_free) struct table table = {.key = "rows"};
    AUTO_FREE_ITEMS struct sentences notes = {0};
    struct annotation annotation = {
        output,
        .listing = {measure, .symbolizer = view->input->symbolizer,
                    .source_folder = options.source_folder,
                    .with_context = output_is_for_people(output), .table = &table, .notes = &notes},
        .node_self = tree_self_values(profile, measure.metric->values),
        .node_total = node_totals(measure),
    };
    int result = 0;
    for (size_t i = 0; i < count && i < output->rows && result == 0; i++)
        result = add_function(&annotation, &costs[i]);
    free(annotation.node_self);
    free(annotation.node_total);
    if (result < 0)
        return -1;
    if (count > output->rows)
        sentences_add(&notes, "%zu more functions match; -n 0 shows all.", count - output->rows);
    if (count == 0)
        sentences_add(&notes, "The functions that match have no %s.", measure.metric->name);
    output_section(output, measure);
    output_table(output, &table);
    output_sentences(output, "notes", &notes);
    output_quality(output, measure);
    return 0;
}

static int run_annotate(const struct call *call)
{
    const char *pattern = call->operands.items[call->operands.count - 1];
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK || !pattern_is_valid(pattern))
        return STATUS_USAGE;
    reading.selection.positions = true;
    struct view *view = reading_load_measures(&reading, call->operands.items[0]);
    if (!view || keep_measures_with(view, pattern, &reading.measures) < 0)
        return STATUS_FAILED;
    for (size_t i = 0; i < reading.measures.count; i++)
        if (annotate(call, &reading.output, view, reading.measures.items[i]) < 0)
            return STATUS_FAILED;
    return STATUS_OK;
}

COMMAND(annotate) = {
    .name = "annotate",
    .group = GROUP_READ,
    .operands = "INPUT... REGEX",
    .min_operands = 2,
    .max_operands = ANY_NUMBER,
    .summary = "Show the cost of each source line, or instruction, of a function",
    .details =
        "A line's total includes what is called or inlined there. -n limits the functions shown.",
    .examples = "profctl annotate rec parse_header --metric allocs\n"
                "profctl annotate rec 'Mixer::run' --asm",
    .flags = {annotate_flags, scope_flags, reading_flags, table_flags},
    .run = run_annotate,
};
