#include "cmd/input_flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/functions.h"
#include "analyze/rule_files.h"
#include "load/incomplete.h"
#include "load/waits.h"
#include "model/amount.h"

enum { ROWS_FOR_PEOPLE = 20 };

#define FORMAT_CHOICES "text|markdown|json|csv" /* in the order of enum format */

struct reading_options reading_options;
const struct range whole_range = {units_parse_whole, 0, 1e15, "a whole number"};
const struct range work_range = {units_parse_count, 1e-9, INFINITY, "a number above 0"};

static bool is_per_work(const char *text)
{
    return text && strcasecmp(text, "work") == 0;
}

static bool parse_per(const char *text, double *value)
{
    *value = 1;
    return is_per_work(text) || units_parse_count(text, value);
}

const struct range per_range = {parse_per, 1e-9, INFINITY, "a number above 0, or \"work\""};

const struct flag scope_flags[] = {
    {.name = "phase",
     .value = "LABEL|#N",
     .help = "only this phase; may be repeated",
     .words = &reading_options.selection.phases},
    {.name = "pid",
     .value = "PID",
     .help = "only this process; may be repeated",
     .words = &reading_options.selection.pids,
     .range = &whole_range},
    {0},
};

const struct flag reading_flags[] = {
    {.name = "metric",
     .value = "NAME",
     .help = "what to measure, such as cpu, allocs, live or Ir",
     .words = &reading_options.selection.metrics},
    FLAG_THREAD,
    {.name = "reason",
     .value = "R",
     .help = "only waits for this: lock, disk, network, poll, ...",
     .words = &reading_options.selection.reasons,
     .is_valid = reason_is_valid},
    FLAG_FOCUS,
    FLAG_IGNORE,
    FLAG_PER,
    FLAG_BY,
    {.name = "no-inlines",
     .help = "charge inlined code to the function that holds it",
     .given = &reading_options.selection.no_inlines},
    {.name = "mine",
     .help = "charge each cost to the nearest frame of the program's own code",
     .given = &reading_options.selection.mine},
    FLAG_ALLOC_FN,
    FLAG_RAW_FRAMES,
    FLAG_SYSROOT,
    {0},
};

const struct flag baseline_flags[] = {
    {.name = "base-phase",
     .value = "LABEL|#N",
     .help = "the baseline's phase (default: --phase)",
     .words = &reading_options.base_phases},
    {.name = "base-pid",
     .value = "PID",
     .help = "the baseline's process (default: --pid)",
     .words = &reading_options.base_pids,
     .range = &whole_range},
    {.name = "base-per",
     .value = "N",
     .help = "the work that the baseline did (default: --per)",
     .number = &reading_options.base_per,
     .range = &work_range},
    {0},
};

const struct flag table_flags[] = {
    {.name = "rows",
     .letter = 'n',
     .value = "ROWS",
     .help = "rows to show, 0 for all (default: 20; all in JSON and CSV)",
     .given = &reading_options.has_rows,
     .number = &reading_options.rows,
     .range = &whole_range},
    {.name = "format",
     .value = "FORMAT",
     .choices = FORMAT_CHOICES,
     .help = "the output's form",
     .choice = &reading_options.format},
    {.name = "json", .help = "short for --format json", .given = &reading_options.json},
    {0},
};

static struct word_list copy_words(const struct word_list *words)
{
    struct word_list copy = {0};
    for (size_t i = 0; i < words->count; i++)
        VECTOR_PUSH(copy, words->items[i]);
    return copy;
}

/* Without the first word, and the last `trailing` ones. It shares the list's memory. */
static struct word_list later_words(const char **words, size_t count, size_t trailing)
{
    return count > trailing + 1 ? (struct word_list){words + 1, count - trailing - 1, 0}
                                : (struct word_list){0};
}

static struct word_list split_at_commas(const struct word_list *lists)
{
    struct word_list names = {0};
    for (size_t i = 0; i < lists->count; i++) {
        AUTO_FREE char *list = xstrdup(lists->items[i]);
        for (char *rest = list, *name; (name = strsep(&rest, ","));)
            VECTOR_PUSH(names, intern(name));
    }
    return names;
}

/* A selection that owns its lists. Empty `phases` and `pids` stand for --phase and --pid. */
static struct selection select_from(struct word_list phases, struct word_list pids)
{
    struct selection selection = reading_options.selection;
    selection.per_work = is_per_work(reading_options.per);
    selection.phases = copy_words(phases.count ? &phases : &selection.phases);
    selection.pids = copy_words(pids.count ? &pids : &selection.pids);
    selection.threads = copy_words(&selection.threads);
    selection.metrics = split_at_commas(&selection.metrics);
    selection.reasons = copy_words(&selection.reasons);
    selection.focus = copy_words(&selection.focus);
    selection.ignore = copy_words(&selection.ignore);
    selection.alloc_fns = copy_words(&selection.alloc_fns);
    return selection;
}

int reading_parse(const struct call *call, struct reading *reading)
{
    const struct reading_options *options = &reading_options;
    enum format format = options->json ? FORMAT_JSON : options->format;
    size_t rows = options->has_rows                               ? (size_t)options->rows
                  : format == FORMAT_JSON || format == FORMAT_CSV ? 0
                                                                  : ROWS_FOR_PEOPLE;
    size_t other_kinds = call->command->min_operands > 1; /* a REGEX after the INPUTs */
    *reading = (struct reading){
        .other_operands = later_words(call->operands.items, call->operands.count, other_kinds),
        .selection = select_from(options->selection.phases, options->selection.pids),
        .baseline = select_from(options->base_phases, options->base_pids),
        .output = {stdout, format, .rows = rows ? rows : SIZE_MAX},
    };
    const char *sysroot = options->selection.sysroot;
    struct stat status;
    if (sysroot && (stat(sysroot, &status) < 0 || !S_ISDIR(status.st_mode)))
        return call_error(call, "--sysroot takes a folder, and \"%s\" is none", sysroot);
    if (options->base_per > 0 && options->selection.per == 0)
        return call_error(call, "--base-per goes with --per");
    if (options->base_per > 0) {
        reading->baseline.per = options->base_per;
        reading->baseline.per_work = false;
    }
    return STATUS_OK;
}

const char *reading_baseline_path(const char *path)
{
    const struct reading_options *options = &reading_options;
    return options->baselines.count                                 ? options->baselines.items[0]
           : options->base_phases.count || options->base_pids.count ? path
                                                                    : NULL;
}

struct view *reading_load(struct reading *reading, const char *path)
{
    reading->selection.other_machines = copy_words(&reading->other_operands);
    reading->view = view_load(path, &reading->selection);
    if (reading->view)
        input_save_symbols(reading->view->input);
    return reading->view;
}

struct view *reading_load_measures(struct reading *reading, const char *path)
{
    struct view *view = reading_load(reading, path);
    return view && view_measures(view, &view->selection.metrics, &reading->measures) == 0 ? view
                                                                                          : NULL;
}

/* Takes a view with the first of the selections. */
static struct view *load_for(const char *path, const struct selection *const *selections,
                             size_t count, bool only_by_phase)
{
    struct input *input = input_load(path, selections, count);
    if (!input)
        return NULL;
    input_save_symbols(input);
    bool is_last = only_by_phase && (!input->recording || input->recording->phases.count <= 1);
    struct view *view = (is_last ? view_take_last : view_take)(input, selections[0]);
    input_release(input);
    return view;
}

struct view *reading_load_inputs(struct reading *reading, const char *path, const char *base_path)
{
    const struct selection *selections[] = {&reading->selection, &reading->baseline};
    struct word_list other_bases =
        later_words(reading_options.baselines.items, reading_options.baselines.count, 0);
    reading->selection.other_machines = copy_words(&reading->other_operands);
    reading->baseline.other_machines = copy_words(&other_bases);
    bool is_shared =
        base_path &&
        (base_path == path ||
         (strcmp(path, base_path) == 0 && other_bases.count + reading->other_operands.count == 0));
    reading->selection.without_ids = reading->baseline.without_ids = base_path && !is_shared;
    reading->view =
        load_for(path, selections, is_shared ? 2 : 1, reading->only_phase_views && !is_shared);
    if (!reading->view || !base_path)
        return reading->view;
    reading->base = is_shared ? view_take(reading->view->input, &reading->baseline)
                              : load_for(base_path, &selections[1], 1, false);
    return reading->base ? reading->view : NULL;
}

void reading_finish(struct reading *reading)
{
    json_t *document = reading->output.document;
    if (document && reading->view)
        json_object_set_new(document, "incomplete", view_gaps_json(reading->view, EVERY_PHASE));
    if (document && reading->base)
        json_object_set_new(document, "base_incomplete",
                            view_gaps_json(reading->base, EVERY_PHASE));
    output_finish(&reading->output);
    free(reading->measures.items);
    view_free(reading->view);
    view_free(reading->base);
    selection_free(&reading->selection);
    selection_free(&reading->baseline);
}

const char *measure_title(struct measure measure)
{
    double per = measure.profile->per;
    return intern_format("%s: %s %s", measure.metric->name,
                         amount(measure_total(measure, EVERY_PHASE), measure.metric->unit).text,
                         measure.profile->per_work ? "for one unit of work in each phase"
                         : per == 1
                             ? "in total"
                             : intern_format("for each of %s", amount(per, UNIT_COUNT).text));
}

int keep_measures_with(const struct view *view, const char *pattern, struct measure_list *measures)
{
    size_t kept = 0;
    bool is_plumbing = false;
    for (size_t i = 0; i < measures->count; i++) {
        const struct profile *profile = measures->items[i].profile;
        AUTO_FREE bool *marks = xcalloc(profile->functions.count, sizeof(bool));
        is_plumbing |= pattern_mark(profile, pattern, marks) > 0 && profile->kind == PROFILE_HEAP;
        if (functions_occur(profile, marks))
            measures->items[kept++] = measures->items[i];
    }
    measures->count = kept;
    if (kept > 0)
        return 0;
    return fail("%s: no function matches \"%s\"; %s", view->path, pattern,
                is_plumbing ? "--raw-frames shows the allocator's wrappers"
                            : "\"profctl top -n 0\" lists them");
}

int reading_add_suppressions(struct reading *reading)
{
    const struct word_list *files = &reading_options.suppression_files;
    struct word_list *patterns = &reading->selection.suppressions;
    for (size_t i = 0; i < files->count; i++)
        if (read_suppression_file(files->items[i], patterns) < 0)
            return -1;
    for (size_t i = 0; i < patterns->count; i++)
        VECTOR_PUSH(reading->baseline.suppressions, patterns->items[i]);
    return 0;
}
