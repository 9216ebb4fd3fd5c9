/* The text that "perf script" prints. Each sample is a header, then its frames, innermost first:
 *
 *     COMMAND [PID/]TID [CPU] TIME: PERIOD EVENT:
 *             ADDRESS SYMBOL+OFFSET (OBJECT)
 *
 * Without call chains, the one frame ends the header. Commands, symbols and objects may all hold
 * spaces and brackets, and most fields are optional.
 */
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "model/names.h"
#include "model/stack.h"
#include "read/reader.h"

struct header {
    const char *command, *command_end, *event, *event_end, *rest;
    uint32_t pid, tid;
    double period;
    bool timed;
};

struct perf {
    struct reader *reader;
    struct lines lines;
    struct header header; /* of the sample being read; its command is NULL if there is none */
    const char *header_end;
    struct stack_builder stack;
    struct id_map frames; /* by the text in the file */
    bool has_objects;
};

static bool consists_of(const char *at, const char *end, const char *characters)
{
    return at < end && at + strspn(at, characters) >= end;
}

static bool is_time(const char *at, const char *end)
{
    return end - at > 3 && end[-1] == ':' && consists_of(at, end - 1, "0123456789.") &&
           memchr(at, '.', end - at);
}

static bool is_cpu(const char *at, const char *end)
{
    return end - at > 2 && *at == '[' && end[-1] == ']' &&
           consists_of(at + 1, end - 1, "-0123456789");
}

/* Reads what follows the thread ID. Returns false unless a time, an event or nothing is there. */
static bool parse_fields(const char *at, const char *end, struct header *header)
{
    at = skip_blanks(at, end);
    if (is_cpu(at, skip_word(at, end)))
        at = skip_blanks(skip_word(at, end), end);
    header->timed = is_time(at, skip_word(at, end));
    if (header->timed)
        at = skip_blanks(skip_word(at, end), end);
    header->rest = at;
    header->event = NULL;
    header->period = 1;
    const char *event = at;
    if (consists_of(at, skip_word(at, end), "0123456789"))
        event = skip_blanks(skip_word(at, end), end);
    const char *event_end = skip_word(event, end);
    if (event_end - event > 1 && event_end[-1] == ':' && !is_time(event, event_end)) {
        header->period = event == at ? 1 : (double)strtoull(at, NULL, 10);
        header->event = event;
        header->event_end = event_end - 1;
        header->rest = skip_blanks(event_end, end);
    }
    return header->timed || header->event || at == end;
}

static bool parse_header(const char *line, const char *end, struct header *header)
{
    for (const char *word = skip_blanks(skip_word(line, end), end); word < end;) {
        const char *word_end = skip_word(word, end);
        if (consists_of(word, word_end, "-0123456789/") && parse_fields(word_end, end, header)) {
            char *slash;
            header->pid = strtoul(word, &slash, 10);
            header->tid =
                *slash == '/' && slash + 1 < word_end ? strtoul(slash + 1, NULL, 10) : header->pid;
            header->command = line;
            header->command_end = trim_blanks(line, word);
            return true;
        }
        word = skip_blanks(word_end, end);
    }
    return false;
}

/* A header of only a command and an ID could be a folded stack, but for the frame after it. */
static bool matches_lines(struct lines lines)
{
    struct header header;
    if (!parse_header(lines.line, lines.line_end, &header))
        return false;
    if (header.timed || header.event)
        return header.timed || header.rest == lines.line_end;
    return lines_next(&lines) && lines.indented &&
           consists_of(lines.line, skip_word(lines.line, lines.line_end), "0123456789abcdef");
}

/* The bracket that opens " (OBJECT)" at the end of a frame, or NULL. */
static const char *find_object(const char *start, const char *end)
{
    int depth = 0;
    for (const char *at = end - 1; at > start && end[-1] == ')'; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return is_blank(at[-1]) ? at : NULL;
    }
    return NULL;
}

static uint32_t parse_frame(struct perf *perf, const char *line, const char *end)
{
    struct profile *profile = perf->reader->profile;
    const char *bracket = find_object(line, end);
    const char *object = bracket ? intern_span(bracket + 1, end - bracket - 2) : intern("");
    struct frame frame = {.module = NONE, .inlined = strcmp(object, "inlined") == 0};
    if (object[0] && !frame.inlined)
        frame.module = profile_module(profile, (struct module){.path = object});
    perf->has_objects |= bracket != NULL;

    end = bracket ? trim_blanks(line, bracket) : end;
    const char *symbol = skip_blanks(skip_word(line, end), end);
    const char *plus = memrchr(symbol, '+', end - symbol);
    if (plus && span_after(plus, end, "+0x"))
        end = plus;
    if (symbol == end || span_after(symbol, end, "[unknown]")) {
        frame.function = profile_unnamed_function(profile, frame.module, strtoull(line, NULL, 16));
    } else {
        struct function function = {name_tidy(symbol, end - symbol),
                                    .object = frame.inlined ? NULL : object};
        frame.function = profile_function(profile, function);
    }
    return profile_frame(profile, frame);
}

static bool push_frame(struct perf *perf, const char *line, const char *end)
{
    if (!consists_of(line, skip_word(line, end), "0123456789abcdefABCDEF"))
        return false;
    uint32_t *frame = id_map_slot(&perf->frames, (uintptr_t)intern_span(line, end - line));
    if (*frame == NONE)
        *frame = parse_frame(perf, line, end);
    VECTOR_PUSH(perf->stack.frames, *frame);
    return true;
}

/* "cycles:u" counts as cycles, and the clocks as "cpu". A tracepoint keeps its "group:name". */
static uint32_t event_metric(struct reader *reader, const struct header *header)
{
    const char *end = header->event_end;
    const char *colon = memrchr(header->event, ':', end - header->event);
    if (colon && consists_of(colon + 1, end, "ukhpPGHISDWe"))
        end = colon;
    const char *name = intern_span(header->event, end - header->event);
    if (strcmp(name, "cpu-clock") == 0 || strcmp(name, "task-clock") == 0)
        return reader_metric(reader, header->period > 1 ? "cpu" : name,
                             header->period > 1 ? UNIT_NANOSECONDS : UNIT_COUNT);
    return reader_metric(reader, name, UNIT_COUNT);
}

static int finish_sample(struct perf *perf)
{
    struct reader *reader = perf->reader;
    const struct header *header = &perf->header;
    if (!header->command)
        return 0;
    if (perf->stack.frames.count == 0)
        push_frame(perf, header->rest, perf->header_end);
    uint32_t node = stack_finish(&perf->stack, reader->profile);
    const char *command = intern_span(header->command, header->command_end - header->command);
    uint32_t samples = profile_metric(reader->profile, "samples", UNIT_COUNT);
    uint32_t event = header->event ? event_metric(reader, header) : samples;
    if (event == NONE)
        return -1;
    reader_set_process(reader, (int)header->pid, command);
    uint32_t sample = reader_add_sample(reader, node, header->tid);
    reader->profile->metrics.items[event].values[sample] = header->period;
    reader->profile->metrics.items[samples].values[sample] = 1;
    return 0;
}

static int read_line(struct perf *perf)
{
    const struct lines *lines = &perf->lines;
    const char *line = lines->line, *end = lines->line_end;
    struct header header;
    if (parse_header(line, end, &header) && (header.timed || !lines->indented)) {
        int result = finish_sample(perf);
        if (span_after(header.rest, end, "PERF_RECORD_"))
            header.command = NULL;
        perf->header = header;
        perf->header_end = end;
        return result;
    }
    if (end == lines->end && perf->has_objects && !find_object(line, end))
        return lines_fail(lines, "the file is cut off in the middle of a line");
    if (perf->header.command && push_frame(perf, line, end))
        return 0;
    /* Other indented lines are source positions. */
    return lines->indented ? 0 : lines_fail(lines, "expected a sample's header or a frame");
}

static int read_perf_script(struct reader *reader)
{
    uint32_t samples = reader_metric(reader, "samples", UNIT_COUNT);
    if (samples == NONE)
        return -1;
    reader->profile->metrics.items[samples].display = DISPLAY_BY_DEFAULT;
    reader_source(reader)->sampled_in_time = true;

    struct perf perf = {reader, .lines = lines_of(reader->name, reader->data, &reader->size)};
    int result = 0;
    while (result == 0 && lines_next(&perf.lines))
        result = read_line(&perf);
    if (result == 0)
        result = finish_sample(&perf);
    reader->profile->kind = PROFILE_CPU;
    stack_builder_free(&perf.stack);
    id_map_free(&perf.frames);
    return result;
}

const struct input_format perf_script_format = {"\"perf script\" text", NULL, matches_lines,
                                                read_perf_script};
