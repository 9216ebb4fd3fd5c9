/* The "key: value" lines of a callgrind file, and what follows from them: where a part begins and
 * ends, whether it is whole, and the events that are computed from others. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "read/callgrind.h"

static const char *const cycle_estimates[] = {
    "CEst = Ir + 10 I1mr + 10 D1mr + 10 D1mw + 100 ILmr + 100 DLmr + 100 DLmw",
    "CEst = Ir + 10 I1mr + 10 D1mr + 10 D1mw + 100 I2mr + 100 D2mr + 100 D2mw", /* before 3.6 */
};

struct term {
    uint32_t metric;
    double factor;
};

/* Valgrind's files and profctl's exports end in "totals:", and tell levels of recursion apart. */
static bool is_valgrinds_kind(const struct callgrind *file)
{
    return file->is_valgrinds || strcmp(file->creator, "profctl") == 0;
}

static int read_events(struct callgrind *file, const char *at)
{
    const char *end = file->lines.line_end;
    for (file->event_count = 0; at < end; at = skip_blanks(skip_word(at, end), end)) {
        const char *name = intern_span(at, skip_word(at, end) - at);
        if (file->event_count == METRICS_MAX)
            return lines_fail(&file->lines, "more than %d events", METRICS_MAX);
        uint32_t metric = reader_metric(file->reader, name, UNIT_COUNT);
        if (metric == NONE)
            return -1;
        file->events[file->event_count++] = metric;
    }
    if (file->event_count == 0)
        return lines_fail(&file->lines, "\"events:\" names no event");
    file->profile->metrics.items[0].display = DISPLAY_BY_DEFAULT;
    file->calls_metric = reader_metric(file->reader, "calls", UNIT_COUNT);
    return file->calls_metric == NONE ? -1 : 0;
}

static int read_position_kinds(struct callgrind *file, const char *at)
{
    const char *end = file->lines.line_end;
    file->address_column = file->line_column = -1;
    for (file->position_count = 0; at < end; at = skip_blanks(skip_word(at, end), end)) {
        if (file->position_count == POSITIONS_MAX)
            return lines_fail(&file->lines, "expected \"instr\", \"bb\" and \"line\" at most");
        if (strncasecmp(at, "instr", 5) == 0 || strncasecmp(at, "addr", 4) == 0)
            file->address_column = (int)file->position_count;
        else if (strncasecmp(at, "line", 4) == 0)
            file->line_column = (int)file->position_count;
        else if (strncasecmp(at, "bb", 2) != 0)
            return lines_fail(&file->lines, "a position is \"instr\", \"bb\" or \"line\"");
        file->position_count++;
    }
    return 0;
}

/* "desc: D1 cache:   32768 B, 64 B, 8-way associative" */
static void read_description(struct callgrind *file, const char *text)
{
    const char *colon = strstr(text, " cache:");
    if (colon != text + 2)
        return;
    const char *sizes = skip_blanks(colon + strlen(" cache:"), strchr(text, '\0'));
    const char *cache = intern_format("%.2s %s", text, sizes);
    const char **caches = &file->profile->caches;
    if (sizes[0] && !strstr(*caches, cache) && strlen(*caches) < 1000)
        *caches = intern_format("%s%s%s", *caches, **caches ? "; " : "", cache);
}

static int check_sums(struct callgrind *file, const char *key, const uint64_t *stated)
{
    for (size_t i = 0; i < file->event_count; i++)
        if (stated[i] != file->sums[i])
            return lines_fail(&file->lines,
                              "the costs of %s add up to %" PRIu64 ", but \"%s:\" says %" PRIu64
                              ": the file is damaged",
                              file->profile->metrics.items[file->events[i]].name, file->sums[i],
                              key, stated[i]);
    return 0;
}

static int read_totals(struct callgrind *file, const char *value)
{
    uint64_t totals[METRICS_MAX] = {0};
    if ((!file->in_body && callgrind_begin_body(file) < 0) ||
        callgrind_costs(file, value, totals) < 0)
        return -1;
    file->has_totals = true;
    return check_sums(file, "totals", totals);
}

int callgrind_header_line(struct callgrind *file, const char *colon)
{
    const char *end = file->lines.line_end, *value = skip_blanks(colon + 1, end);
    const char *key = intern_span(file->lines.line, colon - file->lines.line);
    /* Some writers put "totals:" before the body. It is then no more than a summary. */
    bool is_totals = strcasecmp(key, "totals") == 0;
    if (is_totals && (file->in_body || is_valgrinds_kind(file)))
        return read_totals(file, value);
    if (is_totals || strcasecmp(key, "summary") == 0) {
        file->has_summary = true;
        return file->event_count && callgrind_costs(file, value, file->summary) < 0 ? -1 : 0;
    }
    if (file->in_body && callgrind_is_header(file->lines.line, end) && callgrind_end_part(file) < 0)
        return -1;

    if (strcasecmp(key, "events") == 0)
        return read_events(file, value);
    if (strcasecmp(key, "positions") == 0)
        return read_position_kinds(file, value);
    const char *text = intern_span(value, end - value);
    if (strcasecmp(key, "version") == 0 && strtoul(text, NULL, 10) > 1)
        return lines_fail(&file->lines, "only version 1 of the callgrind format is known");
    if (strcasecmp(key, "time_unit") == 0)
        return fail("%s: this is a profile of valgrind's massif; read it with ms_print",
                    file->reader->name);
    if (strcasecmp(key, "creator") == 0)
        file->is_valgrinds = starts_with(file->creator = text, "callgrind-");
    else if (strcasecmp(key, "cmd") == 0)
        file->has_command = true;
    else if (strcasecmp(key, "pid") == 0)
        file->pid = strtoul(text, NULL, 10);
    else if (strcasecmp(key, "thread") == 0)
        file->thread = strtoul(text, NULL, 10);
    else if (strcasecmp(key, "desc") == 0)
        read_description(file, text);
    else if (strcasecmp(key, "event") == 0 && text[strcspn(text, "=:")] == '=' &&
             file->formulas.count < METRICS_MAX)
        VECTOR_PUSH(file->formulas, text);
    return 0;
}

int callgrind_begin_body(struct callgrind *file)
{
    if (file->event_count == 0)
        return lines_fail(&file->lines, "there has been no \"events:\" line: the file is cut off "
                                        "or malformed");
    file->in_body = true;
    reader_set_process(file->reader, (int)file->pid, NULL);
    file->first_sample = file->profile->samples.count;
    file->first_edge = file->profile->edges.count;
    file->routine = file->sample = NONE;
    file->counts_runs = strncmp(file->creator, "callgrind-", 10) == 0 &&
                        file->address_column >= 0 &&
                        strcmp(file->profile->metrics.items[file->events[0]].name, "Ir") == 0;
    file->last_runs = 0;
    memset(file->sums, 0, sizeof(file->sums));
    memset(file->positions, 0, sizeof(file->positions));
    return 0;
}

static bool is_event(const struct callgrind *file, const struct metric *metric)
{
    for (size_t i = 0; i < file->event_count; i++)
        if (metric == &file->profile->metrics.items[file->events[i]])
            return true;
    return false;
}

/* Reads "A + 10 B + 2 * C". Returns how many terms it has, or 0 if one is not an event here. */
static size_t parse_terms(const struct callgrind *file, const char *at, struct term *terms)
{
    size_t count = 0;
    for (at += strspn(at, " \t"); *at && *at != ':'; at += strspn(at, " \t+")) {
        uint64_t factor = 1;
        at = is_digit(*at) ? callgrind_number(at, &factor) : at;
        if (!at || count == METRICS_MAX)
            return 0;
        at += strspn(at, " \t*");
        size_t length = strcspn(at, " \t+:");
        const struct metric *metric = profile_find_metric(file->profile, intern_span(at, length));
        if (!metric || length == 0)
            return 0;
        terms[count++] = (struct term){metric - file->profile->metrics.items, (double)factor};
        at += length;
    }
    return count;
}

static void apply_formula(struct callgrind *file, const char *formula)
{
    struct profile *profile = file->profile;
    struct term terms[METRICS_MAX];
    size_t count = parse_terms(file, strchr(formula, '=') + 1, terms);
    const char *name = intern_span(formula, strcspn(formula, " \t="));
    if (count == 0 || profile->metrics.count == METRICS_MAX ||
        is_event(file, profile_find_metric(profile, name)))
        return;
    uint32_t id = reader_metric(file->reader, name, UNIT_COUNT);
    struct metric *metrics = profile->metrics.items;
    for (size_t i = file->first_sample; i < profile->samples.count; i++) {
        double sum = 0;
        for (size_t k = 0; k < count; k++)
            sum += terms[k].factor * metrics[terms[k].metric].values[i];
        metrics[id].values[i] = sum;
    }
    for (size_t i = file->first_edge; i < profile->edges.count; i++) {
        double sum = 0;
        for (size_t k = 0; k < count; k++)
            sum += terms[k].factor * metrics[terms[k].metric].edge_values[i];
        metrics[id].edge_values[i] = sum;
    }
}

/* Gives each routine a sample with the number of calls to it. */
static void count_calls(struct callgrind *file)
{
    struct profile *profile = file->profile;
    struct metric *calls = &profile->metrics.items[file->calls_metric];
    struct id_map samples = {0};
    bool calls_itself = false;
    for (size_t i = file->first_edge; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        const struct routine *callee = &profile->routines.items[edge->callee];
        calls_itself |= edge->caller == edge->callee && !callee->nested;
        uint32_t *sample = id_map_slot(&samples, edge->callee);
        if (*sample == NONE)
            *sample =
                profile_add_sample(profile, (struct sample){callee->node, edge->source,
                                                            edge->thread, .routine = edge->callee});
        calls->values[*sample] += calls->edge_values[i];
    }
    profile->hides_recursion |= !is_valgrinds_kind(file) || calls_itself;
    id_map_free(&samples);
}

/* Each writer has its own last line, whose absence shows a file that was cut off. */
static int check_whole(struct callgrind *file)
{
    bool is_cachegrinds = !file->creator[0] && file->has_command && file->profile->caches[0];
    const char *missing = NULL;
    if (!file->has_totals && is_valgrinds_kind(file))
        missing = "totals";
    else if (!file->has_summary && !file->has_totals &&
             (is_cachegrinds || strncmp(file->creator, "xdebug", 6) == 0))
        missing = "summary";
    if (missing)
        return lines_fail(&file->lines, "the file is cut off: there is no \"%s:\" line", missing);
    return is_cachegrinds && !file->has_totals ? check_sums(file, "summary", file->summary) : 0;
}

int callgrind_end_part(struct callgrind *file)
{
    if (check_whole(file) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(cycle_estimates); i++)
        apply_formula(file, cycle_estimates[i]);
    for (size_t i = 0; i < file->formulas.count; i++)
        apply_formula(file, file->formulas.items[i]);
    count_calls(file);
    file->in_body = file->has_totals = file->has_summary = false;
    file->thread = 0;
    memset(file->summary, 0, sizeof(file->summary));
    return 0;
}
