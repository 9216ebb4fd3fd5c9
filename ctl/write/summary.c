#include "write/summary.h"

#include <math.h>
#include <string.h>

#include "base/quote.h"
#include "model/amount.h"
#include "model/names.h"

enum { LONG_NAME = 60 };

const char *summary_extent(size_t phases, size_t processes)
{
    return intern_format("%zu phase%s of %zu process%s", phases, phases == 1 ? "" : "s", processes,
                         processes == 1 ? "" : "es");
}

void summary_print_total(FILE *stream, enum format format, const char *name, const char *text)
{
    if (format == FORMAT_MARKDOWN) {
        fputs("- ", stream);
        markdown_print(stream, name);
        fprintf(stream, ": %s\n", text);
    } else {
        fprintf(stream, "  %-10s %s\n", intern_printable(name), text);
    }
}

void summary_print_totals(FILE *stream, enum format format, const struct summary_totals *totals)
{
    if (!isnan(totals->allocs))
        summary_print_total(
            stream, format, "heap",
            intern_format(
                "%s%s allocations, %s; %s at %s", totals->heap_is_sampled ? "an estimated " : "",
                amount(totals->allocs, UNIT_COUNT).text, amount(totals->bytes, UNIT_BYTES).text,
                amount(totals->peak, UNIT_BYTES).text,
                totals->peak_is_of_several ? "the peak of all processes together"
                                           : "a process's peak"));
    if (!isnan(totals->cpu))
        summary_print_total(stream, format, "cpu", amount(totals->cpu, UNIT_NANOSECONDS).text);
    if (!isnan(totals->instructions))
        summary_print_total(
            stream, format, "callgrind",
            intern_format("%s instructions%s", amount(totals->instructions, UNIT_COUNT).text,
                          totals->instructions_have_hooks ? ", with the agent's hooks" : ""));
}

const char *finding_sentence(const struct finding *finding)
{
    const char *name = finding->function ? finding->function->name : "";
    if (strlen(name) > LONG_NAME)
        name = name_collapse(name, "<>", 0);
    if (strlen(name) > LONG_NAME)
        name = name_collapse(name, "()", 0);
    return intern_format("%s%s%s", finding->opening, name, finding->closing);
}

static bool ends_another_name(const struct profile *profile, const char *stem, const char *ending)
{
    size_t length = strlen(ending);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *other = name_stem(profile->functions.items[i].name);
        size_t size = strlen(other);
        if (size >= length && strcmp(other + size - length, ending) == 0 &&
            strcmp(other, stem) != 0)
            return true;
    }
    return false;
}

/* The last part of a long name, from the start of a word, that no other function's ends with. */
static const char *unique_ending(const struct profile *profile, const char *stem)
{
    for (size_t length = LONG_NAME / 2; length < strlen(stem); length *= 2) {
        const char *ending = stem + strlen(stem) - length;
        while (ending > stem && !strchr(" :<", ending[-1]))
            ending--;
        if (!ends_another_name(profile, stem, ending))
            return ending;
    }
    return stem;
}

/* A pattern for the function and its overloads, and for no other. */
static const char *pattern_of(const struct profile *profile, const struct function *function)
{
    const char *stem = name_stem(function->name);
    const char *name = strlen(stem) > LONG_NAME ? unique_ending(profile, stem) : stem;
    const char *start = name == stem ? "^" : "";
    AUTO_FREE char *escaped = xcalloc(2 * strlen(name) + 1, 1);
    for (char *end = escaped; *name; *end++ = *name++)
        if (strchr("\\^$.*+?()[{|", *name))
            *end++ = '\\';
    return shell_quote(intern_format("%s%s$", start, escaped));
}

/* The view's inputs, each after a blank and the prefix. */
static const char *inputs_of(const struct view *view, const char *prefix)
{
    const struct word_list *others = &view->selection.other_machines;
    const char *first = others->count ? view->recording->folders.items[0] : view->path;
    const char *words = intern_format(" %s%s", prefix, shell_quote(first));
    for (size_t i = 0; i < others->count; i++)
        words = intern_format("%s %s%s", words, prefix, shell_quote(others->items[i]));
    return words;
}

const char *finding_command(const struct finding *finding, const struct view *view,
                            const struct view *baseline, const char *flags)
{
    const char *operands = inputs_of(view, "");
    if (strcmp(finding->command, "diff") == 0 && baseline->input != view->input)
        operands = view->selection.other_machines.count || baseline->selection.other_machines.count
                       ? intern_format("%s%s", operands, inputs_of(baseline, "--baseline "))
                       : intern_format("%s%s", inputs_of(baseline, ""), operands);
    if (strcmp(finding->command, "callers") == 0)
        operands =
            intern_format("%s %s", operands,
                          pattern_of(view_find(view, finding->metric).profile, finding->function));
    return intern_format("profctl %s%s%s%s%s", finding->command, operands,
                         finding->metric ? " --metric " : "",
                         finding->metric ? shell_quote(finding->metric) : "", flags);
}

void summary_print_finding(FILE *stream, enum format format, const struct finding *finding,
                           const char *command)
{
    const char *heading = intern_format("%s %s", finding->figure, finding->topic);
    if (format != FORMAT_MARKDOWN) {
        fprintf(stream, "%s\n  %s\n  $ %s\n", intern_printable(heading),
                intern_printable(finding_sentence(finding)), intern_printable(command));
        return;
    }
    fputs("**", stream);
    markdown_print(stream, heading);
    fputs(".** ", stream);
    markdown_print(stream, finding_sentence(finding));
    /* An indented block holds any text as it is. */
    fprintf(stream, "\n\n    %s\n\n", intern_printable(command));
}
