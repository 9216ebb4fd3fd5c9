#include "cmd/input_flags.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analyze/functions.h"
#include "model/amount.h"

enum { ROWS_FOR_PEOPLE = 20 };

#define FORMAT_CHOICES "text|markdown|json|csv" /* in the order of enum format */

const struct flag scope_flags[] = {
    {.name = "phase", .value = "LABEL|#N", .help = "only this phase; may be repeated"},
    {.name = "pid", .value = "PID", .help = "only this process; may be repeated"},
    {0},
};

const struct flag reading_flags[] = {
    {.name = "metric", .value = "NAME", .help = "what to measure, such as cpu, allocs, live or Ir"},
    {.name = "thread", .value = "TID|NAME", .help = "only this thread; may be repeated"},
    {.name = "focus", .value = "REGEX", .help = "only cost under a matching function"},
    {.name = "ignore", .value = "REGEX", .help = "no cost under a matching function"},
    {.name = "per", .value = "N", .help = "divide by the work done, such as requests"},
    {.name = "by", .value = "WHAT", .choices = GROUPING_CHOICES, .help = "what a row is"},
    {.name = "no-inlines", .help = "charge inlined code to the function that holds it"},
    {.name = "alloc-fn",
     .value = "REGEX",
     .help = "charge these functions' allocations to callers"},
    {.name = "raw-frames", .help = "charge allocations to the direct caller of malloc or new"},
    {.name = "sysroot", .value = "DIR", .help = "look for binaries and debug files under DIR"},
    {0},
};

const struct flag baseline_flags[] = {
    {.name = "base-phase", .value = "LABEL|#N", .help = "the baseline's phase (default: --phase)"},
    {.name = "base-pid", .value = "PID", .help = "the baseline's process (default: --pid)"},
    {.name = "base-per", .value = "N", .help = "the work that the baseline did (default: --per)"},
    {0},
};

const struct flag table_flags[] = {
    {.name = "rows",
     .letter = 'n',
     .value = "ROWS",
     .help = "rows to show, 0 for all (default: 20; all in JSON and CSV)"},
    {.name = "format", .value = "FORMAT", .choices = FORMAT_CHOICES, .help = "the output's form"},
    {.name = "json", .help = "short for --format json"},
    {0},
};

struct word_list call_words(const struct call *call, const char *flag)
{
    struct word_list words = {0};
    size_t position = 0;
    for (const char *word; (word = call_next(call, flag, &position));)
        VECTOR_PUSH(words, word);
    return words;
}

int call_choice(const struct call *call, const char *flag, const char *choices)
{
    const char *value = call_value(call, flag);
    int position = 0;
    for (size_t length; value && *choices; choices += length + (choices[length] != 0), position++) {
        length = strcspn(choices, "|");
        if (length == strlen(value) && strncmp(choices, value, length) == 0)
            return position;
    }
    return 0;
}

static struct word_list metric_names(const struct call *call)
{
    struct word_list names = {0};
    size_t position = 0;
    for (const char *list; (list = call_next(call, "metric", &position));) {
        for (size_t length;; list += length + 1) {
            length = strcspn(list, ",");
            VECTOR_PUSH(names, intern_span(list, length));
            if (!list[length])
                break;
        }
    }
    return names;
}

static struct selection select_from(const struct call *call, const char *phase_flag,
                                    const char *pid_flag)
{
    return (struct selection){
        .phases = call_words(call, phase_flag),
        .pids = call_words(call, pid_flag),
        .threads = call_words(call, "thread"),
        .metrics = metric_names(call),
        .focus = call_words(call, "focus"),
        .ignore = call_words(call, "ignore"),
        .alloc_fns = call_words(call, "alloc-fn"),
        .by = call_choice(call, "by", GROUPING_CHOICES),
        .no_inlines = call_has(call, "no-inlines"),
        .raw_frames = call_has(call, "raw-frames"),
        .sysroot = call_value(call, "sysroot"),
    };
}

static bool is_whole_number(const char *text)
{
    return text[0] && strlen(text) < 16 && strspn(text, "0123456789") == strlen(text);
}

static int parse_work(const struct call *call, const char *flag, double *work)
{
    const char *text = call_value(call, flag);
    if (text && (!amount_parse(text, UNIT_COUNT, work) || *work < 1e-9))
        return call_error(call, "--%s takes a number above 0, not \"%s\"", flag, text);
    return STATUS_OK;
}

static int check_words(const struct call *call)
{
    for (size_t i = 0; i < call->flags.count; i++) {
        const struct flag *flag = call->flags.items[i].flag;
        const char *value = call->flags.items[i].value;
        const char *kind = value ? flag->value : "";
        struct stat status;
        if (strcmp(kind, "REGEX") == 0 && !pattern_is_valid(value))
            return STATUS_USAGE;
        if ((strcmp(kind, "PID") == 0 || strcmp(kind, "ROWS") == 0) && !is_whole_number(value))
            return call_error(call, "--%s takes a whole number, not \"%s\"", flag->name, value);
        if (value && strcmp(flag->name, "sysroot") == 0 &&
            (stat(value, &status) < 0 || !S_ISDIR(status.st_mode)))
            return call_error(call, "--sysroot takes a folder, and \"%s\" is none", value);
    }
    return STATUS_OK;
}

int reading_parse(const struct call *call, struct reading *reading)
{
    enum format format =
        call_has(call, "json") ? FORMAT_JSON : call_choice(call, "format", FORMAT_CHOICES);
    const char *rows = call_value(call, "rows");
    size_t row_count = rows                                            ? strtoull(rows, NULL, 10)
                       : format == FORMAT_JSON || format == FORMAT_CSV ? 0
                                                                       : ROWS_FOR_PEOPLE;
    *reading = (struct reading){
        .selection = select_from(call, "phase", "pid"),
        .baseline = select_from(call, call_has(call, "base-phase") ? "base-phase" : "phase",
                                call_has(call, "base-pid") ? "base-pid" : "pid"),
        .output = {stdout, format, .rows = row_count ? row_count : SIZE_MAX},
    };
    if (check_words(call) != STATUS_OK ||
        parse_work(call, "per", &reading->selection.per) != STATUS_OK)
        return STATUS_USAGE;
    reading->baseline.per = reading->selection.per;
    if (call_has(call, "base-per") && !call_has(call, "per"))
        return call_error(call, "--base-per goes with --per");
    return parse_work(call, "base-per", &reading->baseline.per);
}

void reading_finish(struct reading *reading)
{
    output_finish(&reading->output);
    selection_free(&reading->selection);
    selection_free(&reading->baseline);
}

const char *measure_title(struct measure measure)
{
    double per = measure.profile->per;
    return intern_format("%s: %s %s", measure.metric->name,
                         amount(measure_total(measure, EVERY_PHASE), measure.metric->unit).text,
                         per == 1 ? "in total"
                                  : intern_format("for each of %s", amount(per, UNIT_COUNT).text));
}

int keep_measures_with(const struct input *input, const char *pattern,
                       struct measure_list *measures)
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
    return fail("%s: no function matches \"%s\"; %s", input->path, pattern,
                is_plumbing ? "--raw-frames shows the allocator's wrappers"
                            : "\"profctl top -n 0\" lists them");
}
