/* The text heap profiles of gperftools and jemalloc. Each stack has the counts
 * "LIVE_BLOCKS: LIVE_BYTES [BLOCKS: BYTES]", and the text of /proc/PID/maps follows them.
 *
 *     heap profile: COUNTS @ KIND[/RATE]        heap_v2/RATE
 *     COUNTS @ ADDRESS...                       @ ADDRESS...
 *                                                 t*: COUNTS       (then a line for each thread)
 *     MAPPED_LIBRARIES:                         MAPPED_LIBRARIES:
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/stack.h"
#include "read/memory_map.h"

enum { LIVE_BLOCKS, LIVE_BYTES, BLOCKS, BYTES, COUNTS };

struct heap_text {
    struct reader *reader;
    struct lines lines;
    double gap;      /* the mean number of bytes between samples, or 0 */
    bool is_poisson; /* older versions of gperftools drew the gaps uniformly */
    uint32_t metrics[COUNTS];
    double sums[COUNTS];
    uint32_t node; /* of the last stack, or NONE */
    struct memory_map map;
    struct stack_builder stack;
};

/* Returns what follows the counts, or NULL. */
static const char *parse_counts(const char *at, const char *end, double *counts)
{
    static const char after[COUNTS] = {':', '[', ':', ']'};
    for (int i = 0; i < COUNTS; i++) {
        at = skip_blanks(at, end);
        if (at == end || !is_digit(*at))
            return NULL;
        char *rest;
        counts[i] = (double)strtoull(at, &rest, 10);
        at = skip_blanks(rest, end);
        if (at == end || *at++ != after[i])
            return NULL;
    }
    return skip_blanks(at, end);
}

static int read_stack(struct heap_text *file, const char *at)
{
    const char *end = file->lines.line_end;
    for (at = skip_blanks(at, end); at < end; at = skip_blanks(at, end)) {
        char *rest;
        uint64_t address = strtoull(at, &rest, 16);
        if (rest != skip_word(at, end))
            return lines_fail(&file->lines, "expected addresses after \"@\"");
        /* They are return addresses, and may lie on the line after the call. */
        VECTOR_PUSH(file->stack.frames, memory_map_frame(&file->map, address - 1));
        at = rest;
    }
    file->node = stack_finish(&file->stack, file->reader->profile);
    return 0;
}

/* What one sampled block of the mean size stands for, as pprof and jeprof estimate it. */
static double weight_of(const struct heap_text *file, double blocks, double bytes)
{
    if (file->gap == 0 || blocks == 0 || bytes == 0)
        return 1;
    double ratio = bytes / blocks / file->gap;
    return file->is_poisson ? -1 / expm1(-ratio) : fmax(1 / ratio, 1);
}

/* Fractions are carried over, so that each figure is whole and the total stays right. */
static void add_counts(struct heap_text *file, const double *counts)
{
    uint32_t sample = reader_add_sample(file->reader, file->node, 0);
    for (int i = 0; i < COUNTS && file->metrics[i] != NONE; i++) {
        int pair = i < BLOCKS ? LIVE_BLOCKS : BLOCKS;
        double before = floor(file->sums[i]);
        file->sums[i] += counts[i] * weight_of(file, counts[pair], counts[pair + 1]);
        file->reader->profile->metrics.items[file->metrics[i]].values[sample] =
            floor(file->sums[i]) - before;
    }
}

static int read_line(struct heap_text *file)
{
    const char *line = file->lines.line, *end = file->lines.line_end;
    double counts[COUNTS];
    if (line[0] == '@')
        return read_stack(file, line + 1);
    bool is_threads = line[0] == 't';
    const char *rest = parse_counts(is_threads ? skip_word(line, end) : line, end, counts);
    if (!rest || (!is_threads && *rest != '@'))
        return lines_fail(&file->lines, "expected counts, as in \"1: 16 [2: 32]\", and a stack");
    if (!is_threads && read_stack(file, rest + 1) < 0)
        return -1;
    if (!is_threads || (line[1] == '*' && file->node != NONE))
        add_counts(file, counts);
    return 0;
}

/* Returns whether the file counts the blocks that were freed too. */
static bool read_header(struct heap_text *file)
{
    const char *line = intern_span(file->lines.line, file->lines.line_end - file->lines.line);
    const char *kind = strchr(line, '@') ? strchr(line, '@') : line, *rate = strchr(kind, '/');
    file->is_poisson = strstr(kind, "_v2");
    if (rate && strstr(kind, "heap") && !strstr(kind, "heapprofile"))
        file->gap = (double)strtoull(rate + 1, NULL, 10) / (file->is_poisson ? 1 : 2);
    /* Without prof_accum, jemalloc's totals on the next line have zeroes there. */
    struct lines next = file->lines;
    double counts[COUNTS];
    return !lines_next(&next) || next.line[0] != 't' ||
           !parse_counts(skip_word(next.line, next.line_end), next.line_end, counts) ||
           counts[BLOCKS] > 0;
}

static bool add_metrics(struct heap_text *file, bool has_cumulative)
{
    static const char *const names[COUNTS] = {"live-blocks", "live", "allocs", "bytes"};
    struct reader *reader = file->reader;
    reader->profile->kind = PROFILE_HEAP;
    for (int i = 0; i < COUNTS; i++) {
        file->metrics[i] = NONE;
        if (i >= BLOCKS && !has_cumulative)
            continue;
        file->metrics[i] = reader_metric(reader, names[i], metric_type_find(names[i])->unit);
        if (file->metrics[i] == NONE)
            return false;
    }
    reader->profile->metrics.items[file->metrics[LIVE_BYTES]].display = DISPLAY_BY_DEFAULT;
    reader_source(reader)->sampling_gap = file->gap > 1 ? file->gap : 0;
    return true;
}

static bool begins_memory_map(const struct lines *lines)
{
    return span_after(lines->line, lines->line_end, "MAPPED_LIBRARIES:") ||
           span_after(lines->line, lines->line_end, "--- Memory map:");
}

static int read_heap_text(struct reader *reader)
{
    struct heap_text file = {reader, lines_of(reader->name, reader->data, &reader->size),
                             .node = NONE, .map.profile = reader->profile};
    lines_next(&file.lines);
    struct lines maps = file.lines;
    while (!begins_memory_map(&maps))
        if (!lines_next(&maps))
            return strstr(reader->data, "# runtime.MemStats")
                       ? fail("%s: this is " GO_TEXT_PROFILE, reader->name)
                       : lines_fail(&maps,
                                    "the file is cut off: there is no \"MAPPED_LIBRARIES:\"");
    if (!add_metrics(&file, read_header(&file)))
        return -1;
    memory_map_read(&file.map, maps);
    int result = 0;
    while (result == 0 && lines_next(&file.lines) && !begins_memory_map(&file.lines))
        result = read_line(&file);
    memory_map_free(&file.map);
    stack_builder_free(&file.stack);
    return result;
}

static bool matches_lines(struct lines lines)
{
    return span_after(lines.line, lines.line_end, "heap profile:") ||
           span_after(lines.line, lines.line_end, "heap_v2/");
}

const struct input_format heap_text_format = {
    "gperftools or jemalloc heap", .matches_lines = matches_lines, .read = read_heap_text};
