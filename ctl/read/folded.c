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
};

/* Where the line's last word starts if that is a count, or NULL. */
static const char *find_count(const char *line, const char *end, double *count)
{
    const char *word = end;
    while (word > line && !is_blank(word[-1]))
        word--;
    if (word == end || !is_digit(word[*word == '-']))
        return NULL;
    char *parsed;
    *count = strtod(word, &parsed);
    return parsed == end && fabs(*count) < 0x1p63 ? word : NULL;
}

static bool matches_lines(struct lines lines)
{
    double count;
    return find_count(lines.line, lines.line_end, &count) > lines.line ||
           memchr(lines.line, ';', lines.line_end - lines.line);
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
    while (result == 0 && lines_next(&lines))
        result = read_line(&folded, &lines);
    stack_builder_free(&folded.stack);
    id_map_free(&folded.frames);
    return result;
}

const struct input_format folded_format = {"folded stacks", NULL, matches_lines, read_folded};
