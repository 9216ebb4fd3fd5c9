/* Folded stacks: "outer;inner COUNT", one stack a line. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "model/names.h"
#include "model/stack.h"
#include "read/reader.h"

struct folded {
    struct reader *reader;
    struct stack_builder stack;
    struct id_map frames; /* by the text in the file */
    size_t stacks, with_two_counts, with_separator, with_number;
};

/* Where the line's last word starts if that is a count, or NULL. */
static const char *find_count(const char *line, const char *end, double *count)
{
    const char *word = end;
    while (word > line && !is_blank(word[-1]))
        word--;
    if (word == end || !is_digit(word[*word == '-']) ||
        word + strspn(word, "0123456789.eE+-") < end)
        return NULL;
    char *parsed;
    *count = strtod(word, &parsed);
    return parsed == end && fabs(*count) < 0x1p63 ? word : NULL;
}

static bool has_separator(const struct lines *lines)
{
    return memchr(lines->line, ';', lines->line_end - lines->line);
}

/* A stack may begin with a thread named "#worker". */
static bool is_comment(const struct lines *lines)
{
    double count;
    return lines->line[0] == '#' && (is_blank(lines->line[1]) || !has_separator(lines) ||
                                     !find_count(lines->line, lines->line_end, &count));
}

/* A count alone is a sample with no frames, which doesn't yet show the format. */
static bool matches_lines(struct lines lines)
{
    double count;
    if (is_comment(&lines))
        return false;
    while (find_count(lines.line, lines.line_end, &count) == lines.line)
        if (!lines_next(&lines))
            return false;
    return find_count(lines.line, lines.line_end, &count) || has_separator(&lines);
}

static uint32_t frame_named(struct folded *folded, const char *text, size_t length)
{
    uint32_t *frame = id_map_slot(&folded->frames, (uintptr_t)intern_span(text, length));
    if (*frame != NONE)
        return *frame;
    /* FlameGraph's scripts mark inlined, kernel, JIT and waker frames: "name_[i]". */
    const char *mark = length > 4 ? text + length - 4 : "";
    bool marked = strncmp(mark, "_[", 2) == 0 && strchr("ikjw", mark[2]) && mark[3] == ']';
    struct profile *profile = folded->reader->profile;
    struct function function = {.name = name_tidy(text, marked ? length - 4 : length)};
    function.unnamed = strcmp(function.name, "[unknown]") == 0 || strstr(function.name, "+0x");
    *frame = profile_frame(profile, (struct frame){.function = profile_function(profile, function),
                                                   .module = NONE,
                                                   .inlined = marked && mark[2] == 'i'});
    return *frame;
}

static int read_line(struct folded *folded, const struct lines *lines)
{
    double count;
    const char *end = find_count(lines->line, lines->line_end, &count);
    if (!end)
        return lines_fail(lines, "expected a stack, a space and a count, as in \"main;parse 12\"");
    end = trim_blanks(lines->line, end);
    double other;
    bool is_one_frame = !has_separator(lines);
    folded->stacks += end > lines->line;
    folded->with_separator += !is_one_frame;
    folded->with_two_counts += find_count(lines->line, end, &other) > lines->line;
    for (const char *at = lines->line; at < end && is_one_frame;
         at = skip_blanks(skip_word(at, end), end))
        folded->with_number += find_count(at, skip_word(at, end), &other) != NULL;
    while (end > lines->line) {
        const char *separator = memrchr(lines->line, ';', end - lines->line);
        const char *name = skip_blanks(separator ? separator + 1 : lines->line, end);
        if (name < end)
            VECTOR_PUSH(folded->stack.frames,
                        frame_named(folded, name, trim_blanks(name, end) - name));
        end = separator ? separator : lines->line;
    }
    struct profile *profile = folded->reader->profile;
    uint32_t sample = reader_add_sample(folded->reader, stack_finish(&folded->stack, profile), 0);
    profile_find_metric(profile, "samples")->values[sample] = count;
    return 0;
}

/* Many texts have lines that end in a number. */
static int check_unambiguous(const struct folded *folded)
{
    if (folded->with_separator > 0 && folded->with_two_counts == folded->stacks)
        return fail("%s: every stack has two counts, as in differential folded stacks; give the "
                    "two original files to \"profctl diff\"",
                    folded->reader->name);
    if (folded->with_separator == 0 && folded->with_number > 0)
        return fail("%s: this looks like a table of numbers, not like folded stacks such as "
                    "\"main;parse 12\"",
                    folded->reader->name);
    return 0;
}

static int read_folded(struct reader *reader)
{
    uint32_t samples = reader_metric(reader, "samples", UNIT_COUNT);
    if (samples == NONE)
        return -1;
    reader->profile->metrics.items[samples].display = DISPLAY_BY_DEFAULT;
    reader_source(reader)->sampled_in_time = true;

    struct folded folded = {.reader = reader};
    struct lines lines = lines_of(reader->name, reader->data, &reader->size);
    int result = 0;
    while (result == 0 && lines_next_or_comment(&lines))
        result = is_comment(&lines) ? 0 : read_line(&folded, &lines);
    if (result == 0)
        result = check_unambiguous(&folded);
    stack_builder_free(&folded.stack);
    id_map_free(&folded.frames);
    return result;
}

const struct input_format folded_format = {"folded stacks", .matches_lines = matches_lines,
                                           .read = read_folded};
