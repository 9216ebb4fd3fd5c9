#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analyze/diff.h"
#include "analyze/limits.h"
#include "analyze/resident.h"
#include "cmd/input_flags.h"
#include "load/filter.h"
#include "load/incomplete.h"
#include "model/amount.h"

enum { CULPRITS = 5 };

static struct {
    struct word_list limits;
    bool allow_incomplete;
} options;

static const struct flag check_flags[] = {
    {.name = "max",
     .value = "METRIC[:REGEX]=LIMIT",
     .help = "a limit; may be repeated",
     .words = &options.limits},
    {.name = "allow-incomplete",
     .help = "judge phases that lack some of their costs, which otherwise fail",
     .given = &options.allow_incomplete},
    FLAG_BASELINE,
    FLAG_SUPPRESSIONS,
    {0},
};

struct verdict {
    struct limit limit;
    enum unit unit;
    double figure, baseline, allowed;
    bool exceeded;
    bool incomplete; /* and that is not allowed */
};

struct check {
    struct reading reading;
    const char *path, *base_path; /* the second may be NULL */
    const char *incomplete_path;  /* one of those, if it lacks costs and that is not allowed */
    VECTOR(struct verdict) verdicts;
    struct sentences notes;
    struct table culprits;
};

static void check_free(struct check *check)
{
    reading_finish(&check->reading);
    free(check->verdicts.items);
    free(check->notes.items);
    table_free(&check->culprits);
}

/* It comes from the timeline, and has no stacks. */
static bool is_resident(const struct limit *limit)
{
    return strcmp(limit->metric, "resident") == 0;
}

static int parse_limits(const struct call *call, struct check *check)
{
    for (size_t i = 0; i < options.limits.count; i++) {
        const char *text = options.limits.items[i];
        struct verdict verdict = {.baseline = NAN};
        if (limit_parse(text, &verdict.limit) < 0)
            return STATUS_USAGE;
        if (verdict.limit.kind != LIMIT_ABSOLUTE && !check->base_path)
            return call_error(call, "the limit %s is a change, and needs --baseline", text);
        if (is_resident(&verdict.limit) && verdict.limit.pattern)
            return call_error(
                call, "the limit %s can't name functions: resident memory has no stacks", text);
        VECTOR_PUSH(check->verdicts, verdict);
        VECTOR_PUSH(check->reading.selection.metrics, verdict.limit.metric);
        VECTOR_PUSH(check->reading.baseline.metrics, verdict.limit.metric);
    }
    return check->verdicts.count > 0 ? STATUS_OK : call_error(call, "expected at least one --max");
}

/* What matches nothing must not pass: neither the limit's own pattern nor a --focus. */
static int require_matches(const struct check *check, const struct limit *limit,
                           struct measure measure)
{
    if (measure.profile->focus_missed)
        return fail("%s: --focus matches no function", check->path);
    struct measure_list one = {&measure, 1, 1};
    return limit->pattern ? keep_measures_with(check->reading.view, limit->pattern, &one) : 0;
}

/* A stack that was cut short still has its cost. Anything else that was dropped has none. */
static bool lacks_costs(const struct view *view, const struct profile *profile)
{
    for (size_t i = 0; view->recording && i < view->recording->gaps.count; i++)
        if (view_has_gap(view, &view->recording->gaps.items[i], profile->kind))
            return true;
    for (size_t i = 0; i < profile->dropped.count; i++)
        if (!strstr(profile->dropped.items[i].reason, "outer frames"))
            return true;
    return false;
}

static void require_complete(struct check *check, struct verdict *verdict, const struct view *view,
                             struct measure measure)
{
    if (options.allow_incomplete || !lacks_costs(view, measure.profile))
        return;
    verdict->incomplete = true;
    check->incomplete_path = view->path;
}

static int conclude(struct verdict *verdict)
{
    if (limit_allowed(&verdict->limit, verdict->unit, verdict->baseline, &verdict->allowed) < 0)
        return STATUS_USAGE;
    verdict->exceeded = limit_is_exceeded(verdict->figure, verdict->allowed);
    return STATUS_OK;
}

static int judge_resident(struct check *check, struct verdict *verdict)
{
    verdict->unit = UNIT_BYTES;
    if (resident_highest(check->reading.view, &verdict->figure) < 0 ||
        (verdict->limit.kind != LIMIT_ABSOLUTE &&
         resident_highest(check->reading.base, &verdict->baseline) < 0))
        return STATUS_FAILED;
    return conclude(verdict);
}

static int judge(struct check *check, struct verdict *verdict)
{
    const struct limit *limit = &verdict->limit;
    if (is_resident(limit))
        return judge_resident(check, verdict);
    struct measure measure = view_find(check->reading.view, limit->metric), base = {0};
    if (!measure.metric) {
        view_lacks(check->reading.view, limit->metric);
        return STATUS_FAILED;
    }
    if (require_matches(check, limit, measure) < 0)
        return STATUS_FAILED;
    if (limit->kind == LIMIT_ABSOLUTE) {
        quality_describe(measure, &check->notes);
    } else {
        base = view_find(check->reading.base, limit->metric);
        if (base.metric ? diff_check_comparable(base, measure)
                        : view_lacks(check->reading.base, limit->metric))
            return STATUS_FAILED;
        verdict->baseline = limit_figure(limit, base);
        quality_describe_both(base, measure, &check->notes);
        require_complete(check, verdict, check->reading.base, base);
    }
    require_complete(check, verdict, check->reading.view, measure);
    verdict->unit = measure.metric->unit;
    verdict->figure = limit_figure(limit, measure);
    return conclude(verdict);
}

static void add_culprit(struct check *check, const struct verdict *verdict, const char *name,
                        double cost, const char *cause)
{
    struct amount shown =
        (verdict->limit.kind == LIMIT_ABSOLUTE ? amount : amount_signed)(cost, verdict->unit);
    table_text(&check->culprits, verdict->limit.text);
    table_number(&check->culprits, cost);
    table_text(&check->culprits, shown.text);
    table_text(&check->culprits, name);
    table_text(&check->culprits, cause);
}

static void blame_costliest(struct check *check, const struct verdict *verdict,
                            struct measure measure)
{
    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    size_t count = function_costs_sort(costs, measure.profile->functions.count, ORDER_BY_SELF);
    for (size_t i = 0; i < count && i < CULPRITS && costs[i].self > 0; i++)
        add_culprit(check, verdict, costs[i].function->name, costs[i].self, "");
}

static void blame_grown(struct check *check, const struct verdict *verdict, struct measure base,
                        struct measure measure)
{
    CLEANUP(diff_free) struct diff diff;
    if (diff_compute(base, measure, ORDER_BY_SELF, &diff) < 0)
        return;
    for (size_t i = 0, named = 0; i < diff.rows.count && named < CULPRITS; i++) {
        const struct diff_row *row = &diff.rows.items[i];
        double growth = row->self.after - row->self.before;
        if (growth > 0 && growth >= (verdict->figure - verdict->baseline) / 1000) {
            add_culprit(check, verdict, row->function->name, growth, row->cause);
            named++;
        }
    }
    if (change_is_noise(diff.total))
        sentences_add(&check->notes, "The change that exceeds %s is within the noise of sampling.",
                      verdict->limit.text);
    for (size_t i = 0; i < diff.warnings.count; i++)
        sentences_add(&check->notes, "%s", diff.warnings.items[i]);
}

/* The limit's metric, within its pattern. That needs another view, which the caller frees. */
static struct measure narrow(const struct view *whole, const struct limit *limit,
                             struct view **view)
{
    if (!limit->pattern)
        return view_find(whole, limit->metric);
    *view = view_take(whole->input, &whole->selection);
    const char *pattern = limit->pattern;
    for (size_t i = 0; *view && i < (*view)->profiles.count; i++)
        filter_focus((*view)->profiles.items[i], &(struct word_list){&pattern, 1, 1});
    return *view ? view_find(*view, limit->metric) : (struct measure){0};
}

static void blame(struct check *check, const struct verdict *verdict)
{
    CLEANUP(view_cleanup) struct view *view = NULL;
    CLEANUP(view_cleanup) struct view *base = NULL;
    struct measure measure = narrow(check->reading.view, &verdict->limit, &view);
    if (verdict->limit.kind != LIMIT_ABSOLUTE) {
        struct measure before = narrow(check->reading.base, &verdict->limit, &base);
        if (before.metric && measure.metric)
            blame_grown(check, verdict, before, measure);
    } else if (measure.metric) {
        blame_costliest(check, verdict, measure);
    }
}

/* Limits differ in their units, so people get each figure as text, and scripts as a number. */
static void add_figure(struct table *table, double figure, enum unit unit)
{
    table_number(table, figure);
    table_text(table, isnan(figure) ? "" : amount(figure, unit).text);
}

static void add_figure_columns(struct table *table, const char *key, const char *title)
{
    table_column(table, key, NULL, COLUMN_AMOUNT, UNIT_COUNT);
    table_column(table, NULL, title, COLUMN_AMOUNT, UNIT_COUNT);
}

static void show_verdicts(struct check *check)
{
    struct table table = {.key = "rows"};
    table_column(&table, NULL, "result", COLUMN_TEXT, UNIT_COUNT);
    table_column(&table, "limit", "limit", COLUMN_CODE, UNIT_COUNT);
    table_column(&table, "ok", NULL, COLUMN_FLAG, UNIT_COUNT);
    add_figure_columns(&table, "base", "baseline");
    add_figure_columns(&table, "allowed", "allowed");
    add_figure_columns(&table, "value", "found");
    table_column(&table, NULL, "change", COLUMN_AMOUNT, UNIT_COUNT);
    for (size_t i = 0; i < check->verdicts.count; i++) {
        const struct verdict *verdict = &check->verdicts.items[i];
        table_text(&table, verdict->exceeded     ? "FAILED"
                           : verdict->incomplete ? "INCOMPLETE"
                                                 : "ok");
        table_text(&table, verdict->limit.text);
        table_number(&table, !verdict->exceeded && !verdict->incomplete);
        add_figure(&table, verdict->baseline, verdict->unit);
        add_figure(&table, verdict->allowed, verdict->unit);
        add_figure(&table, verdict->figure, verdict->unit);
        table_text(&table, verdict->baseline > 0
                               ? amount_percent_change(verdict->baseline, verdict->figure).text
                               : "");
    }
    output_table(&check->reading.output, &table);
}

static int report(struct check *check)
{
    struct table *culprits = &check->culprits;
    culprits->key = "functions";
    table_column(culprits, "limit", "limit", COLUMN_CODE, UNIT_COUNT);
    add_figure_columns(culprits, "value", "self");
    table_column(culprits, "name", "function", COLUMN_NAME, UNIT_COUNT);
    table_column(culprits, "note", "cause", COLUMN_TEXT, UNIT_COUNT);
    size_t failures = 0;
    for (size_t i = 0; i < check->verdicts.count; i++) {
        if (check->verdicts.items[i].exceeded) {
            blame(check, &check->verdicts.items[i]);
            failures++;
        }
    }
    bool passes = failures == 0 && !check->incomplete_path;
    output_set(&check->reading.output, "ok", json_boolean(passes));
    show_verdicts(check);
    culprits->title = table_rows(culprits) > 0 ? "Functions behind the failure" : NULL;
    output_table(&check->reading.output, culprits);
    output_sentences(&check->reading.output, "notes", &check->notes);
    for (size_t i = 0; i < check->verdicts.count; i++)
        if (check->verdicts.items[i].exceeded)
            fail("%s exceeds the limit %s", check->path, check->verdicts.items[i].limit.text);
    if (check->incomplete_path)
        fail("%s is incomplete, so its figures may be too low; choose other phases with --phase, "
             "or add --allow-incomplete",
             check->incomplete_path);
    return passes ? STATUS_OK : STATUS_FAILED;
}

static int run_check(const struct call *call)
{
    CLEANUP(check_free)
    struct check check = {.path = call->operands.items[0]};
    check.base_path = reading_baseline_path(check.path);
    if (reading_parse(call, &check.reading) != STATUS_OK || parse_limits(call, &check) != STATUS_OK)
        return STATUS_USAGE;
    check.notes.brief = output_is_for_people(&check.reading.output);
    check.reading.selection.positions = check.reading.baseline.positions = check.base_path != NULL;
    if (reading_add_suppressions(&check.reading) < 0 ||
        !reading_load_inputs(&check.reading, check.path, check.base_path))
        return STATUS_FAILED;
    int status = STATUS_OK;
    for (size_t i = 0; i < check.verdicts.count && status == STATUS_OK; i++)
        status = judge(&check, &check.verdicts.items[i]);
    return status == STATUS_OK ? report(&check) : status;
}

COMMAND(check) = {
    .name = "check",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Fail if a profile exceeds a limit, and name the functions behind it",
    .details =
        "LIMIT is an amount (1000, 64M, 200ms), or a change from the baseline (+5%, +1000, -10%).\n"
        "K, M and G are powers of 1,024 for bytes and of 1,000 otherwise. With a REGEX, the limit "
        "is\n"
        "on all that runs under the matching functions. One that matches nothing is an error.\n"
        "A phase that lacks costs, as after a crash or SIGKILL, fails whatever its figures.\n"
        "The METRIC \"resident\" is the most memory that was resident.",
    .examples = "profctl check rec --max peak=64M --max 'allocs:^parse=1000'\n"
                "profctl check rec --baseline last-week --max allocs=+5% --format markdown",
    .flags = {check_flags, scope_flags, baseline_flags, reading_flags, table_flags},
    .run = run_check,
};
