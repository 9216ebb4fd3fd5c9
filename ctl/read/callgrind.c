/* The body of a callgrind file: lines that set the current object, file and function, and lines
 * of costs. A cost line after "calls=" is the inclusive cost of that call; any other is self cost.
 */
#include "read/callgrind.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <xxhash.h>

#include "model/names.h"

enum name_role { SETS_PLACE, SETS_CURRENT_FILE, SETS_CALLEE, ONLY_DEFINES };

static const struct name_line {
    const char *key;
    enum name_space space;
    enum name_role role;
} name_lines[] = {
    {"cfn", NAMES_FUNCTION, SETS_CALLEE},  {"fn", NAMES_FUNCTION, SETS_PLACE},
    {"cfi", NAMES_FILE, SETS_CALLEE},      {"cob", NAMES_OBJECT, SETS_CALLEE},
    {"fi", NAMES_FILE, SETS_CURRENT_FILE}, {"fe", NAMES_FILE, SETS_CURRENT_FILE},
    {"fl", NAMES_FILE, SETS_PLACE},        {"ob", NAMES_OBJECT, SETS_PLACE},
    {"cfl", NAMES_FILE, SETS_CALLEE},      {"jfi", NAMES_FILE, ONLY_DEFINES},
    {"jfn", NAMES_FUNCTION, ONLY_DEFINES}, {"frfn", NAMES_FUNCTION, ONLY_DEFINES},
};

bool callgrind_is_header(const char *line, const char *end)
{
    static const char *const keys[] = {"version:", "creator:", "events:", "event:", "positions:",
                                       "desc:",    "cmd:",     "pid:",    "part:",  "thread:"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        size_t length = strlen(keys[i]);
        if (line + length <= end && strncasecmp(line, keys[i], length) == 0 && line[length] != ':')
            return true;
    }
    return false;
}

static const char *indexed_build_id(const struct reader *reader, const char *path)
{
    size_t i;
    json_t *entry;
    const char *same_name = NULL;
    json_array_foreach (json_object_get(reader_source(reader)->details, "modules"), i, entry) {
        const char *listed = intern(json_string_value(json_object_get(entry, "path")));
        const char *build_id = json_string_value(json_object_get(entry, "build_id"));
        if (listed == path)
            return build_id;
        /* Valgrind has followed the links: libz.so.1 is libz.so.1.2.13 to it. */
        if (listed[0] && strncmp(basename(path), basename(listed), strlen(basename(listed))) == 0 &&
            strchr(".", basename(path)[strlen(basename(listed))]))
            same_name = build_id;
    }
    return same_name;
}

static struct callgrind_object find_object(struct callgrind *file, const char *path)
{
    uint32_t *id = id_map_slot(&file->object_ids, (uintptr_t)path);
    if (*id < file->objects.count)
        return file->objects.items[*id];
    const struct reader *reader = file->reader;
    struct module module = {path, intern(indexed_build_id(reader, path)), .linked = true};
    struct callgrind_object object = {path[0] ? profile_module(file->profile, module) : NONE, true};
    if (file->address_column < 0)
        module.path = intern("");
    if (reader->wants_positions)
        object.wants_positions = reader->wants_positions(reader->context, &module);
    *id = file->objects.count;
    VECTOR_PUSH(file->objects, object);
    return object;
}

static uint32_t add_function(struct callgrind *file, const struct code_names *place,
                             uint32_t module, const char *suffix)
{
    const char *name = place->names[NAMES_FUNCTION];
    uint64_t address = 0;
    /* Older versions write addresses, and some tools "???", where they have no name. */
    if (suffix == name || (name[1] == 'x' && callgrind_number(name, &address) == suffix))
        return profile_unnamed_function(file->profile, module, address);
    struct function function = {name_tidy(name, suffix - name), place->names[NAMES_FILE],
                                place->names[NAMES_OBJECT], .unnamed = strstr(name, "+0x")};
    return profile_function(file->profile, function);
}

static uint32_t find_routine(struct callgrind *file, const struct code_names *place)
{
    struct profile *profile = file->profile;
    uint32_t module = find_object(file, place->names[NAMES_OBJECT]).module;
    const char *name = place->names[NAMES_FUNCTION];
    /* Static functions of two files can share a name. Other writers than valgrind don't always
     * give a callee's file, so for them the name alone counts. */
    uintptr_t key[] = {(uintptr_t)name, module,
                       file->is_valgrinds ? (uintptr_t)place->names[NAMES_FILE] : 0};
    uint32_t *id = id_map_slot(&profile->routine_ids, XXH3_64bits(key, sizeof(key)));
    if (*id == NONE) {
        const char *suffix = callgrind_name_suffix(name);
        struct frame frame = {.function = add_function(file, place, module, suffix),
                              .module = module,
                              .file = place->names[NAMES_FILE]};
        struct routine routine = {profile_node(profile, NONE, profile_frame(profile, frame)),
                                  .nested = suffix[0] && is_digit(suffix[1])};
        *id = profile->routines.count;
        VECTOR_PUSH(profile->routines, routine);
    }
    return *id;
}

static uint32_t current_node(struct callgrind *file)
{
    struct profile *profile = file->profile;
    uint32_t node = profile->routines.items[file->routine].node;
    if (!file->wants_positions)
        return node;
    uint64_t address = file->address_column < 0 ? 0 : file->positions[file->address_column];
    if (address - file->merged_start < file->merged_size)
        return file->merged_node;
    struct frame frame = *node_frame(profile, node);
    frame.file = file->current_file;
    frame.line = file->line_column < 0 ? 0 : file->positions[file->line_column];
    frame.address = address;
    file->merged_node = profile_node(profile, NONE, profile_frame(profile, frame));
    file->merged_start = address;
    const struct reader *reader = file->reader;
    if (reader->mergeable_size && frame.module != NONE)
        file->merged_size =
            reader->mergeable_size(reader->context, &profile->modules.items[frame.module], address);
    return file->merged_node;
}

static int read_name_line(struct callgrind *file, const struct name_line *kind, const char *value)
{
    const char *name = callgrind_read_name(file, value, kind->space);
    if (!name)
        return -1;
    if (kind->role == SETS_CALLEE) {
        file->callee.names[kind->space] = name;
    } else if (kind->role == SETS_CURRENT_FILE) {
        file->current_file = name;
    } else if (kind->role == SETS_PLACE) {
        file->place.names[kind->space] = name;
        file->current_file = file->place.names[NAMES_FILE];
        file->routine = file->sample = NONE;
    }
    return 0;
}

static int read_calls_line(struct callgrind *file, const char *value)
{
    if (!callgrind_number(skip_blanks(value, file->lines.line_end), &file->call_count))
        return lines_fail(&file->lines, "expected the number of calls");
    if (!file->callee.names[NAMES_FUNCTION])
        return lines_fail(&file->lines, "\"calls=\" has no \"cfn=\" line before it");
    file->after_calls = true;
    return 0;
}

static int read_assignment(struct callgrind *file, const char *equals)
{
    const char *line = file->lines.line;
    for (size_t i = 0; i < COUNT_OF(name_lines); i++)
        if (line[0] == name_lines[i].key[0] &&
            span_after(line, equals, name_lines[i].key) == equals)
            return read_name_line(file, &name_lines[i], equals + 1);
    if (span_after(line, equals, "calls") == equals)
        return read_calls_line(file, equals + 1);
    /* A jump has no cost. The position after it is an ordinary, empty cost line. */
    if (span_after(line, equals, "jump") == equals || span_after(line, equals, "jcnd") == equals ||
        span_after(line, equals, "rec") == equals)
        return 0;
    return lines_fail(&file->lines, "\"%.*s=\" is not part of the callgrind format",
                      (int)(equals - line), line);
}

/* Returns where the costs start, or NULL. */
static const char *read_positions(struct callgrind *file)
{
    const char *at = file->lines.line, *end = file->lines.line_end;
    for (size_t i = 0; i < file->position_count; i++) {
        char sign = at < end ? *at : '\0';
        uint64_t number = 0;
        at = sign == '*' ? at + 1 : callgrind_number(at + (sign == '+' || sign == '-'), &number);
        if (!at || (at < end && !is_blank(*at)))
            return NULL;
        uint64_t *position = &file->positions[i];
        *position = sign == '-' ? *position - number : is_digit(sign) ? number : *position + number;
        at = skip_blanks(at, end);
    }
    return at;
}

int callgrind_costs(struct callgrind *file, const char *at, uint64_t *costs)
{
    const char *end = file->lines.line_end;
    size_t count = 0;
    for (; at < end; at = skip_blanks(at, end), count++) {
        if (count == file->event_count)
            return lines_fail(&file->lines, "more costs than the %zu events", file->event_count);
        /* Cachegrind writes "." for 0, and Xdebug negative amounts of memory. */
        bool negative = *at == '-';
        costs[count] = 0;
        at = *at == '.' ? at + 1 : callgrind_number(at + negative, &costs[count]);
        if (!at || (at < end && !is_blank(*at)))
            return lines_fail(&file->lines, "a cost is not a whole number");
        if (negative)
            costs[count] = -costs[count];
    }
    return (int)count;
}

static void add_self_cost(struct callgrind *file, const uint64_t *costs, int count)
{
    struct profile *profile = file->profile;
    uint32_t node = current_node(file);
    if (file->sample == NONE || profile->samples.items[file->sample].node != node)
        file->sample =
            profile_add_sample(profile, (struct sample){node, file->reader->source, file->thread,
                                                        .routine = file->routine});
    for (int i = 0; i < count; i++)
        profile->metrics.items[file->events[i]].values[file->sample] += (double)(int64_t)costs[i];
}

/* Valgrind counts calls even while collection is off, as it is on the agent's thread. But it writes
 * how often the calling instruction ran just before, and that leaves them out. */
static uint64_t collected_calls(const struct callgrind *file)
{
    bool is_known = file->last_runs && file->last_address == file->positions[file->address_column];
    return is_known && file->last_runs < file->call_count ? file->last_runs : file->call_count;
}

static void note_runs(struct callgrind *file, uint64_t runs)
{
    if (!file->counts_runs)
        return;
    file->last_address = file->positions[file->address_column];
    file->last_runs = runs;
}

static void add_call(struct callgrind *file, const uint64_t *costs, int count)
{
    struct profile *profile = file->profile;
    struct code_names callee = file->callee;
    if (!callee.names[NAMES_OBJECT])
        callee.names[NAMES_OBJECT] = file->place.names[NAMES_OBJECT];
    if (!callee.names[NAMES_FILE])
        callee.names[NAMES_FILE] = file->current_file;
    uint32_t routine = find_routine(file, &callee);
    uint32_t edge =
        profile_add_edge(profile, (struct edge){file->routine, routine, current_node(file),
                                                file->reader->source, file->thread});
    profile->metrics.items[file->calls_metric].edge_values[edge] = (double)collected_calls(file);
    for (int i = 0; i < count; i++) {
        /* Valgrind's call costs can wrap around once instrumentation has been stopped. */
        if ((int64_t)costs[i] >= 0)
            profile->metrics.items[file->events[i]].edge_values[edge] = (double)costs[i];
        else if (i == 0)
            reader_count_dropped(file->reader, "call costs that are negative or have overflowed",
                                 1);
    }
}

static int read_cost_line(struct callgrind *file)
{
    const char *at = read_positions(file);
    if (!at)
        return lines_fail(&file->lines, "expected %zu position(s) before the costs",
                          file->position_count);
    uint64_t *costs = file->costs;
    int count = callgrind_costs(file, at, costs);
    if (count < 0)
        return -1;
    if (file->routine == NONE) {
        file->routine = find_routine(file, &file->place);
        file->merged_size = 0;
        file->wants_positions = find_object(file, file->place.names[NAMES_OBJECT]).wants_positions;
    }
    if (file->after_calls) {
        add_call(file, costs, count);
        file->after_calls = false;
        file->callee.names[NAMES_OBJECT] = file->callee.names[NAMES_FILE] = NULL;
        return 0;
    }
    for (int i = 0; i < count; i++)
        file->sums[i] += costs[i];
    note_runs(file, count > 0 ? costs[0] : 0);
    if (count > 0)
        add_self_cost(file, costs, count);
    return 0;
}

static int read_line(struct callgrind *file)
{
    const char *line = file->lines.line, *mark = line;
    bool is_cost = is_digit(*line) || *line == '+' || *line == '-' || *line == '*';
    while (!is_cost && mark < file->lines.line_end && *mark != '=' && *mark != ':')
        mark++;
    if (!is_cost && file->after_calls)
        return lines_fail(&file->lines, "expected the cost of the call on the line before");
    if (!is_cost && mark == file->lines.line_end)
        return lines_fail(&file->lines, file->lines.next == file->lines.line_end
                                            ? "the file is cut off in the middle of a line"
                                            : "this is neither a header, a name nor a cost line");
    if (!is_cost && *mark == ':')
        return callgrind_header_line(file, mark);
    if (!file->in_body && callgrind_begin_body(file) < 0)
        return -1;
    return is_cost ? read_cost_line(file) : read_assignment(file, mark);
}

static int read_callgrind(struct reader *reader)
{
    const char *unknown = intern("");
    struct callgrind file = {
        .reader = reader,
        .profile = reader->profile,
        .lines = lines_of(reader->name, reader->data, &reader->size),
        .creator = unknown,
        .position_count = 1,
        .address_column = -1,
        .place = {{unknown, unknown, unknown}},
        .current_file = unknown,
    };
    reader->profile->kind = PROFILE_CALLGRIND;
    int result = 0;
    while (result == 0 && lines_next(&file.lines))
        result = read_line(&file);
    if (result == 0 && file.after_calls)
        result = lines_fail(&file.lines, "the file is cut off after \"calls=\"");
    if (result == 0 && !file.in_body)
        result = callgrind_begin_body(&file);
    if (result == 0)
        result = callgrind_end_part(&file);

    free(file.formulas.items);
    free(file.names.items);
    free(file.objects.items);
    id_map_free(&file.object_ids);
    for (int space = 0; space < NAME_SPACES; space++)
        id_map_free(&file.name_ids[space]);
    return result;
}

static bool matches_lines(struct lines lines)
{
    return callgrind_is_header(lines.line, lines.line_end);
}

const struct input_format callgrind_format = {"callgrind", .matches_lines = matches_lines,
                                              .read = read_callgrind, .is_graph = true};
