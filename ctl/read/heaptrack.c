/* heaptrack's files: a line for each event, with numbers in hexadecimal.
 *
 *     v VERSION FORMAT
 *     s [LENGTH] TEXT                                 a string; these three count from 1
 *     i ADDRESS MODULE [FUNCTION [FILE LINE]]...      an address, the innermost function first
 *     t ADDRESS CALLER                                a stack
 *     a SIZE STACK                                    a kind of block; these count from 0
 *     + KIND, - KIND                                  an allocation, and a free
 */
#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/stack.h"
#include "read/reader.h"

enum { FORMAT_OLDEST = 1, FORMAT_WITH_LENGTHS = 3, FORMAT_NEWEST = 3, INLINED_MAX = 256 };

struct address {
    uint32_t first, count; /* in `frames`, innermost first */
};

struct block_kind {
    uint32_t node;
    uint64_t size;
    double allocs, temporary, live;
    double at_peak; /* the live blocks at the peak numbered `peak` */
    size_t peak;
};

struct heaptrack {
    struct reader *reader;
    struct lines lines;
    const char *at; /* within the line */
    uint64_t format;
    VECTOR(const char *) strings;
    VECTOR(uint32_t) frames;
    VECTOR(struct address) addresses;
    VECTOR(uint32_t) stacks; /* nodes */
    VECTOR(struct block_kind) kinds;
    uint64_t last_allocated;
    double live, highest;
    size_t peaks; /* how often `highest` has risen */
};

static bool next_number(struct heaptrack *file, uint64_t *number)
{
    const char *start = skip_blanks(file->at, file->lines.line_end), *at = start;
    for (*number = 0; is_digit(*at) || (*at >= 'a' && *at <= 'f'); at++)
        *number = *number << 4 | (is_digit(*at) ? *at - '0' : *at - 'a' + 10);
    file->at = at;
    return at > start && (at == file->lines.line_end || is_blank(*at));
}

/* Reads the number of a string. 0 is the empty one. */
static bool next_string(struct heaptrack *file, const char **text)
{
    uint64_t id;
    if (!next_number(file, &id) || id > file->strings.count)
        return false;
    *text = id > 0 ? file->strings.items[id - 1] : intern("");
    return true;
}

static bool read_string(struct heaptrack *file)
{
    uint64_t length;
    if (file->format >= FORMAT_WITH_LENGTHS && !next_number(file, &length))
        return false;
    const char *text = skip_blanks(file->at, file->lines.line_end);
    VECTOR_PUSH(file->strings, intern_span(text, file->lines.line_end - text));
    return true;
}

static bool read_address(struct heaptrack *file)
{
    struct profile *profile = file->reader->profile;
    uint64_t address;
    const char *object;
    if (!next_number(file, &address) || !next_string(file, &object))
        return false;
    uint32_t module = object[0] ? profile_module(profile, (struct module){.path = object}) : NONE;
    struct address entry = {.first = file->frames.count};
    do {
        const char *name = "", *source = NULL;
        uint64_t line = 0;
        const char *end = file->lines.line_end;
        if ((file->at < end && !next_string(file, &name)) ||
            (file->at < end && !(next_string(file, &source) && next_number(file, &line))))
            return false;
        struct function function = {name_tidy(name, strlen(name)), source, .object = object};
        /* The file doesn't say where an object was loaded, so an address tells nothing. */
        if (!name[0]) {
            function.name = object[0] ? intern_format("[unnamed code in %s]", basename(object))
                                      : intern("[unknown]");
            function.unnamed = true;
        }
        struct frame frame = {profile_function(profile, function), line, module,
                              .inlined = file->at < end, .file = source};
        VECTOR_PUSH(file->frames, profile_frame(profile, frame));
    } while (++entry.count < INLINED_MAX && file->at < file->lines.line_end);
    VECTOR_PUSH(file->addresses, entry);
    return true;
}

static bool read_stack(struct heaptrack *file)
{
    uint64_t address, caller;
    if (!next_number(file, &address) || !next_number(file, &caller) ||
        address > file->addresses.count || caller > file->stacks.count)
        return false;
    uint32_t node = caller > 0 ? file->stacks.items[caller - 1] : NONE;
    struct address entry = address > 0 ? file->addresses.items[address - 1] : (struct address){0};
    while (entry.count-- > 0)
        node = profile_node(file->reader->profile, node,
                            file->frames.items[entry.first + entry.count]);
    VECTOR_PUSH(file->stacks, node);
    return true;
}

static bool read_kind(struct heaptrack *file)
{
    uint64_t size, stack;
    if (!next_number(file, &size) || !next_number(file, &stack) || stack > file->stacks.count)
        return false;
    VECTOR_PUSH(file->kinds, (struct block_kind){stack > 0 ? file->stacks.items[stack - 1] : NONE,
                                                 .size = size});
    return true;
}

/* A kind that has not changed since the last peak still holds what it held then. */
static void catch_up_with_peak(const struct heaptrack *file, struct block_kind *kind)
{
    if (kind->peak != file->peaks)
        kind->at_peak = kind->live;
    kind->peak = file->peaks;
}

/* As in heaptrack_print, a free is temporary if the event before allocated a block of its kind. */
static bool read_event(struct heaptrack *file, bool allocates)
{
    uint64_t id;
    if (!next_number(file, &id) || id >= file->kinds.count)
        return false;
    struct block_kind *kind = &file->kinds.items[id];
    catch_up_with_peak(file, kind);
    kind->allocs += allocates;
    kind->temporary += !allocates && id == file->last_allocated;
    kind->live += allocates ? 1 : -1;
    file->live += allocates ? (double)kind->size : -(double)kind->size;
    file->last_allocated = allocates ? id : 0;
    if (file->live > file->highest) {
        file->highest = file->live;
        file->peaks++;
    }
    return true;
}

static int read_line(struct heaptrack *file)
{
    char type = file->lines.line[0];
    file->at = file->lines.line + 1;
    uint64_t version;
    if (type == 'v' && (!next_number(file, &version) || !next_number(file, &file->format) ||
                        file->format < FORMAT_OLDEST || file->format > FORMAT_NEWEST))
        return lines_fail(&file->lines, "only heaptrack's formats %d to %d are known",
                          FORMAT_OLDEST, FORMAT_NEWEST);
    if (type == 'x' || type == 'm')
        return lines_fail(
            &file->lines,
            "this is heaptrack's raw data; heaptrack_interpret turns it into a profile");
    bool is_valid = type == '+' || type == '-' ? read_event(file, type == '+')
                    : type == 's'              ? read_string(file)
                    : type == 'i'              ? read_address(file)
                    : type == 't'              ? read_stack(file)
                    : type == 'a'              ? read_kind(file)
                                               : strchr("vXIcRAS", type) != NULL;
    return is_valid
               ? 0
               : lines_fail(&file->lines, "the line is malformed: the file is cut off or damaged");
}

static int add_samples(struct heaptrack *file)
{
    static const char *const names[] = {"allocs", "bytes",       "temporary",
                                        "live",   "live-blocks", "peak"};
    struct profile *profile = file->reader->profile;
    uint32_t metrics[COUNT_OF(names)];
    profile->kind = PROFILE_HEAP;
    for (size_t k = 0; k < COUNT_OF(names); k++) {
        metrics[k] = reader_metric(file->reader, names[k], metric_type_find(names[k])->unit);
        if (metrics[k] == NONE)
            return -1;
    }
    for (size_t i = 0; i < file->kinds.count; i++) {
        struct block_kind *kind = &file->kinds.items[i];
        catch_up_with_peak(file, kind);
        double size = (double)kind->size;
        double values[] = {kind->allocs,      kind->allocs * size, kind->temporary,
                           kind->live * size, kind->live,          kind->at_peak * size};
        uint32_t sample = reader_add_sample(
            file->reader, kind->node != NONE ? kind->node : profile_empty_stack(profile), 0);
        profile->samples.items[sample].size = size_class_bound(kind->size);
        for (size_t k = 0; k < COUNT_OF(names); k++)
            profile->metrics.items[metrics[k]].values[sample] = values[k];
    }
    return 0;
}

static int read_heaptrack(struct reader *reader)
{
    struct heaptrack file = {reader, .lines = lines_of(reader->name, reader->data, &reader->size)};
    int result = 0;
    while (result == 0 && lines_next(&file.lines))
        result = read_line(&file);
    if (result == 0)
        result = add_samples(&file);
    size_t tail = reader->size < 256 ? reader->size : 256;
    if (!strstr(reader->data + reader->size - tail, "# ips:"))
        profile_note(reader->profile,
                     "The file lacks heaptrack's last lines, so it may be cut off.");
    free(file.strings.items);
    free(file.frames.items);
    free(file.addresses.items);
    free(file.stacks.items);
    free(file.kinds.items);
    return result;
}

/* heaptrack 1.0.0 is version 10000. */
static bool matches_lines(struct lines lines)
{
    struct heaptrack file = {.lines = lines, .at = lines.line + 1};
    uint64_t version, format;
    return span_after(lines.line, lines.line_end, "v ") && next_number(&file, &version) &&
           version >= 0x10000 && next_number(&file, &format) && file.at == lines.line_end;
}

const struct input_format heaptrack_format = {"heaptrack", .matches_lines = matches_lines,
                                              .read = read_heaptrack};
