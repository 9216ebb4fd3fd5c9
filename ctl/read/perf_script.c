/* The text that "perf script" prints. Each sample is a header (perf_line.h), then its frames,
 * innermost first, each as "<tab>ADDRESS SYMBOL+OFFSET (OBJECT)". Without call chains, the one
 * frame is in the header. Between them may come source lines, registers and side-band records. */
#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/stack.h"
#include "read/perf_line.h"
#include "read/reader.h"

struct event {
    const char *name, *modifiers;
    uint32_t metric;
};

struct perf {
    struct reader *reader;
    struct lines lines;
    struct perf_header header; /* of the sample being read */
    bool in_sample;
    bool has_headers; /* "-F ip,sym" prints none, and then blank lines part the samples */
    bool has_anchors; /* the headers have a time or an event to know them by */
    bool has_objects;
    size_t frame_line; /* the number of the last line with a frame or its source */
    uint32_t samples;  /* the metric */
    VECTOR(struct event) events;
    struct id_map event_ids, frames; /* by the text in the file */
    struct stack_builder stack;
    uint64_t address;  /* of the last frame */
    size_t at_address; /* how many frames of `stack` have it */
};

static const char *find_record(const struct lines *lines)
{
    return memmem(lines->line, lines->line_end - lines->line, "PERF_RECORD_", 12);
}

static bool is_anchored(const struct perf_header *header)
{
    return header->has_time || header->event.at;
}

static bool is_indented_frame(const struct lines *lines)
{
    return lines->indent < lines->line && perf_starts_with_address(lines->line, lines->line_end);
}

/* Logs and folded stacks can look like a header, so this asks for more than one field. */
static bool matches_lines(struct lines lines)
{
    enum { COMMAND_MAX = 64 };
    struct perf_header header = perf_header_parse(&lines);
    if (find_record(&lines) || (header.has_time && header.event.at && header.has_id))
        return true;
    if (header.command.end - header.command.at > COMMAND_MAX ||
        memchr(header.command.at, ';', header.command.end - header.command.at))
        return false;
    /* "Error: 404 not found" has the form of an event and a frame. */
    bool has_columns = header.has_time || (header.event.at && (header.has_id || header.period > 0));
    if (header.frame.at ? header.is_aligned || (is_anchored(&header) &&
                                                perf_find_object(header.frame.at, header.frame.end))
                        : has_columns && header.rest.at == header.rest.end)
        return true;
    /* A count that stands alone is a folded stack with no frames. */
    return lines.line[0] != '#' && lines_next(&lines) && is_indented_frame(&lines) &&
           (skip_word(lines.line, lines.line_end) < lines.line_end ||
            lines.line_end - lines.indent > 16);
}

/* "+0x1f" is an offset in a symbol, or with "-F dsoff" in an object. */
static const char *without_offset(const char *start, const char *end)
{
    const char *plus = memrchr(start, '+', end - start);
    return plus && span_after(plus, end, "+0x") ? plus : end;
}

static uint32_t parse_frame(struct perf *perf, const char *line, const char *end)
{
    struct profile *profile = perf->reader->profile;
    const char *bracket = perf_find_object(line, end);
    const char *object =
        bracket ? intern_span(bracket + 1, without_offset(bracket, end - 1) - bracket - 1)
                : intern("");
    struct frame frame = {.module = NONE, .inlined = strcmp(object, "inlined") == 0};
    if (object[0] && !frame.inlined)
        frame.module = profile_module(profile, (struct module){.path = object});
    perf->has_objects |= bracket != NULL;

    end = bracket ? trim_blanks(line, bracket) : end;
    const char *symbol = skip_blanks(skip_word(line, end), end);
    end = without_offset(symbol, end);
    if (symbol == end || span_after(symbol, end, "[unknown]")) {
        frame.function = profile_unnamed_function(profile, frame.module, strtoull(line, NULL, 16));
    } else {
        struct function function = {name_tidy(symbol, end - symbol),
                                    .object = frame.inlined ? NULL : object};
        frame.function = profile_function(profile, function);
    }
    return profile_frame(profile, frame);
}

/* perf prints "inlined" in place of the object, which the next frame at that address has. */
static void name_object_of_inlined(struct perf *perf, const struct frame *holder)
{
    struct profile *profile = perf->reader->profile;
    for (size_t i = 1; i <= perf->at_address && holder->module != NONE; i++) {
        uint32_t frame = perf->stack.frames.items[perf->stack.frames.count - i];
        struct function *function =
            &profile->functions.items[profile->frames.items[frame].function];
        if (function->object[0])
            break;
        function->object = profile->modules.items[holder->module].path;
    }
}

static void push_frame(struct perf *perf, const char *line, const char *end)
{
    uint32_t *frame = id_map_slot(&perf->frames, (uintptr_t)intern_span(line, end - line));
    if (*frame == NONE)
        *frame = parse_frame(perf, line, end);
    uint64_t address = strtoull(line, NULL, 16);
    if (address != perf->address || perf->stack.frames.count == 0)
        perf->at_address = 0;
    perf->address = address;
    name_object_of_inlined(perf, &perf->reader->profile->frames.items[*frame]);
    VECTOR_PUSH(perf->stack.frames, *frame);
    perf->at_address++;
}

/* One event in user mode and one in the kernel count different things, and add up. */
static bool are_disjoint(const char *first, const char *second)
{
    return strpbrk(first, "uk") && strpbrk(second, "uk") &&
           !(strchr(first, 'u') && strchr(second, 'u')) &&
           !(strchr(first, 'k') && strchr(second, 'k'));
}

/* "cycles:u" counts as cycles, and a clock as "cpu". An event that would count the same thing a
 * second time keeps its full name. Returns NONE after a message. */
static uint32_t event_metric(struct perf *perf, const struct perf_header *header)
{
    const char *spelling = intern_span(header->event.at, header->event.end - header->event.at);
    uint32_t id = id_map_get(&perf->event_ids, (uintptr_t)spelling);
    if (id < perf->events.count)
        return perf->events.items[id].metric;
    struct event event;
    event.name = perf_event_name(header->event, &event.modifiers);
    bool is_clock = header->period > 1 &&
                    (strcmp(event.name, "cpu-clock") == 0 || strcmp(event.name, "task-clock") == 0);
    event.name = is_clock ? intern("cpu") : event.name;
    for (size_t i = 0; i < perf->events.count; i++)
        if (perf->events.items[i].name == event.name &&
            !are_disjoint(perf->events.items[i].modifiers, event.modifiers))
            event.name = spelling;
    event.metric =
        reader_metric(perf->reader, event.name, is_clock ? UNIT_NANOSECONDS : UNIT_COUNT);
    if (perf->events.count == 1)
        profile_note(perf->reader->profile, "The file has several events. \"samples\" counts them "
                                            "all, and --metric picks one.");
    *id_map_slot(&perf->event_ids, (uintptr_t)spelling) = perf->events.count;
    VECTOR_PUSH(perf->events, event);
    return event.metric;
}

static int finish_sample(struct perf *perf)
{
    struct reader *reader = perf->reader;
    const struct perf_header *header = &perf->header;
    if (!perf->in_sample)
        return 0;
    perf->in_sample = false;
    if (perf->stack.frames.count == 0 && header->frame.at)
        push_frame(perf, header->frame.at, header->frame.end);
    uint32_t node = stack_finish(&perf->stack, reader->profile);
    uint32_t event = header->event.at ? event_metric(perf, header) : perf->samples;
    if (event == NONE)
        return -1;
    struct span command = header->command;
    reader_set_process(reader, (int)header->pid,
                       command.at ? intern_span(command.at, command.end - command.at) : intern(""));
    uint32_t sample = reader_add_sample(reader, node, header->tid);
    reader->profile->metrics.items[event].values[sample] = header->period > 0 ? header->period : 1;
    reader->profile->metrics.items[perf->samples].values[sample] = 1;
    return 0;
}

static int begin_sample(struct perf *perf, struct perf_header header)
{
    int result = finish_sample(perf);
    perf->header = header;
    perf->in_sample = true;
    return result;
}

static int read_frame_line(struct perf *perf)
{
    const struct lines *lines = &perf->lines;
    if (lines->line_end == lines->end && perf->has_objects &&
        !perf_find_object(lines->line, lines->line_end))
        return lines_fail(lines, "the file is cut off in the middle of a line");
    bool follows_blank_line = lines->number > perf->frame_line + 1;
    if (!perf->has_headers && (follows_blank_line || !perf->in_sample) &&
        begin_sample(perf, (struct perf_header){0}) < 0)
        return -1;
    perf->frame_line = lines->number;
    if (perf->in_sample)
        push_frame(perf, lines->line, lines->line_end);
    return 0;
}

/* With "-F srcline", the mark of an inlined frame comes after its source position. */
static void read_detail_line(struct perf *perf)
{
    const struct lines *lines = &perf->lines;
    const char *bracket = perf_find_object(lines->line, lines->line_end);
    perf->frame_line += lines->number == perf->frame_line + 1;
    if (!bracket || !span_after(bracket, lines->line_end, "(inlined)") || !perf->stack.frames.count)
        return;
    uint32_t *last = &perf->stack.frames.items[perf->stack.frames.count - 1];
    struct frame frame = perf->reader->profile->frames.items[*last];
    frame.inlined = true;
    *last = profile_frame(perf->reader->profile, frame);
}

static int read_record_line(struct perf *perf, const char *record)
{
    int result = finish_sample(perf);
    const char *count = span_after(record, perf->lines.line_end, "PERF_RECORD_LOST lost ");
    if (count)
        reader_count_dropped(perf->reader, "samples that perf lost",
                             (double)strtoull(count, NULL, 10));
    return result;
}

static bool is_header(const struct perf *perf, const struct perf_header *header)
{
    struct lines lines = perf->lines;
    if (memmem(lines.line, lines.line_end - lines.line, "\tmetric:", 8))
        return false;
    if (header->has_time || perf->has_anchors)
        return header->has_time || (header->event.at && !perf->header.has_time);
    if (lines.line[0] == '#' && !header->has_id)
        return false;
    if (!perf->has_headers || perf->header.frame.at)
        return header->event.at || header->frame.at || header->has_id || lines.indent == lines.line;
    return lines.indent == lines.line
               ? header->has_id || !perf->header.has_id
               : header->has_id && header->command.at == header->command.end &&
                     perf->header.command.at == perf->header.command.end;
}

static int read_line(struct perf *perf)
{
    const struct lines *lines = &perf->lines;
    const char *line = lines->line, *end = lines->line_end;
    if (lines->indent[0] == '\t' && is_indented_frame(lines))
        return read_frame_line(perf);
    /* A comment has a blank after its "#", and a command such as "#worker" has none. */
    if (line[0] == '|' || (line[0] == '#' && (line + 1 == end || is_blank(line[1]))))
        return 0;
    const char *record = find_record(lines);
    if (record)
        return read_record_line(perf, record);
    struct perf_header header = perf_header_parse(lines);
    if (is_header(perf, &header)) {
        if (end == lines->end && perf->has_objects && header.frame.at &&
            !perf_find_object(header.frame.at, header.frame.end))
            return lines_fail(lines, "the file is cut off in the middle of a line");
        perf->has_anchors |= is_anchored(&header);
        perf->has_headers = true;
        return begin_sample(perf, header);
    }
    if (perf->in_sample && perf_starts_with_address(line, end))
        return read_frame_line(perf);
    if (lines->indent == line && line[0] != '#')
        return lines_fail(lines, end == lines->end ? "the file is cut off in the middle of a line"
                                                   : "expected a sample's header or a frame");
    read_detail_line(perf);
    return 0;
}

static int read_perf_script(struct reader *reader)
{
    struct perf perf = {reader, .lines = lines_of(reader->name, reader->data, &reader->size),
                        .samples = reader_metric(reader, "samples", UNIT_COUNT)};
    if (perf.samples == NONE)
        return -1;
    reader->profile->metrics.items[perf.samples].display = DISPLAY_BY_DEFAULT;
    reader_source(reader)->sampled_in_time = true;
    int result = 0;
    while (result == 0 && lines_next_or_comment(&perf.lines))
        result = read_line(&perf);
    if (result == 0)
        result = finish_sample(&perf);
    reader->profile->kind = PROFILE_CPU;
    free(perf.events.items);
    stack_builder_free(&perf.stack);
    id_map_free(&perf.event_ids);
    id_map_free(&perf.frames);
    return result;
}

const struct input_format perf_script_format = {
    "\"perf script\" text", .matches_lines = matches_lines, .read = read_perf_script};
