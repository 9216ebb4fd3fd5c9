/* Folded stacks: "outer;inner COUNT", one stack a line. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/lines.h"
#include "model/names.h"
#include "model/stack.h"
#include "read/reader.h"

struct folded {
    struct reader *reader;
    const char *previous, *previous_end; /* the last stack */
    struct stack_path path;
    uint32_t samples;     /* the metric */
    struct id_map frames; /* by a hash of the text in the file */
    size_t stacks, with_two_counts, with_separator, with_number;
};

/* Where the line's last word starts if that is a count, or NULL. */
static const char *find_count(const char *line, const char *end, double *count)
{
    const char *word = end;
    while (word > line && (is_digit(word[-1]) || strchr(".eE+-", word[-1])))
        word--;
    if (word == end || !is_digit(word[*word == '-']) || (word > line && !is_blank(word[-1])))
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
    uint32_t *frame = id_map_slot(&folded->frames, XXH3_64bits(text, length));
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

static size_t common_prefix(const char *a, const char *b, size_t limit)
{
    size_t size = 0;
    while (size + 8 <= limit && memcmp(a + size, b + size, 8) == 0)
        size += 8;
    while (size < limit && a[size] == b[size])
        size++;
    return size;
}

/* Begins where the stack differs from the last one. A step includes its frame's separator. */
static uint32_t read_stack(struct folded *folded, const char *line, const char *end)
{
    struct profile *profile = folded->reader->profile;
    size_t size = end - line, last_size = folded->previous_end - folded->previous;
    struct stack_step step = stack_path_cut(
        &folded->path, common_prefix(line, folded->previous, size < last_size ? size : last_size));
    while (step.size < size) {
        const char *separator = memchr(line + step.size, ';', size - step.size);
        const char *name_end = separator ? separator : end;
        const char *name = skip_blanks(line + step.size, name_end);
        if (name < name_end)
            step.node = profile_node(profile, step.node,
                                     frame_named(folded, name, trim_blanks(name, name_end) - name));
        if (!separator)
            break;
        step.size = separator + 1 - line;
        VECTOR_PUSH(folded->path, step);
    }
    folded->previous = line;
    folded->previous_end = end;
    reader_advance(folded->reader, line);
    return step.node != NONE ? step.node : profile_empty_stack(profile);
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
    uint32_t sample = reader_add_sample(folded->reader, read_stack(folded, lines->line, end), 0);
    folded->reader->profile->metrics.items[folded->samples].values[sample] = count;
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

    struct folded folded = {reader, reader->data, reader->data, .samples = samples};
    struct lines lines = lines_of(reader->name, reader->data, &reader->size);
    int result = 0;
    while (result == 0 && lines_next_or_comment(&lines))
        result = is_comment(&lines) ? 0 : read_line(&folded, &lines);
    if (result == 0)
        result = check_unambiguous(&folded);
    free(folded.path.items);
    id_map_free(&folded.frames);
    return result;
}

const struct input_format folded_format = {"folded stacks", .matches_lines = matches_lines,
                                           .read = read_folded};
