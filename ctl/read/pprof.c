/* pprof's protobuf profiles. Messages refer to each other by ID and may come in any order, so the
 * file is read in passes, each of which needs only the earlier ones. */
#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "read/pprof_reader.h"

enum { INLINED_MAX = 1024 };

static const struct {
    const char *name;
    enum unit unit;
    double scale;
} units[] = {
    {"bytes", UNIT_BYTES, 1},
    {"nanoseconds", UNIT_NANOSECONDS, 1},
    {"microseconds", UNIT_NANOSECONDS, 1e3},
    {"milliseconds", UNIT_NANOSECONDS, 1e6},
    {"seconds", UNIT_NANOSECONDS, 1e9},
};

static struct wire whole(const char *data, size_t size)
{
    return (struct wire){(const unsigned char *)data, (const unsigned char *)data + size, false};
}

/* The first field must have the type that the format gives it. Text can parse as one, a blank
 * first line too, but it holds no small control bytes. */
static bool matches_bytes(const char *data, size_t size)
{
    struct wire wire = whole(data, size);
    struct field field;
    if (!wire_field(&wire, &field) || field.number > PPROF_LAST_FIELD)
        return false;
    bool is_message = field.number <= PPROF_STRING || field.number == PPROF_PERIOD_TYPE;
    if (field.type != (is_message ? WIRE_BYTES : WIRE_VARINT) && field.number != PPROF_COMMENT)
        return false;
    for (size_t i = 0; i < size && i < 256; i++)
        if ((unsigned char)data[i] < '\t')
            return true;
    return false;
}

size_t pprof_size_before_samples(const char *data, size_t size)
{
    struct wire wire = whole(data, size);
    const unsigned char *start = wire.at;
    for (struct field field; wire_field(&wire, &field); start = wire.at)
        if (field.number == PPROF_SAMPLE)
            return (const char *)start - data;
    return size;
}

void pprof_fault(struct pprof *pprof, const char *cause)
{
    if (!pprof->faulty)
        reader_fail_at(pprof->reader, (const char *)pprof->message - pprof->reader->data, "%s",
                       cause);
    pprof->faulty = true;
}

const char *pprof_string(struct pprof *pprof, uint64_t index)
{
    if (index < pprof->strings.count)
        return pprof->strings.items[index];
    if (index > 0)
        pprof_fault(pprof, "a string is missing from the table: the profile is cut off or damaged");
    return intern("");
}

static void read_string(struct pprof *pprof, const struct field *field)
{
    if (field->number == PPROF_SAMPLE && !pprof->samples.at)
        pprof->samples = (struct wire){pprof->message, field->bytes.end, false};
    else if (field->number == PPROF_SAMPLE && pprof->samples.end == pprof->message)
        pprof->samples.end = field->bytes.end;
    else if (field->number == PPROF_STRING)
        VECTOR_PUSH(pprof->strings,
                    intern_span((const char *)field->bytes.at, field->bytes.end - field->bytes.at));
    else if (field->number <= PPROF_LAST_FIELD)
        pprof->settings[field->number] = field->value;
}

static bool is_named(const struct pprof *pprof, const char *metric)
{
    const struct word_list *names = pprof->reader->only_metrics;
    for (size_t i = 0; names && i < names->count; i++)
        if (strcmp(names->items[i], metric) == 0)
            return true;
    return false;
}

/* A level is settled with the help of other metrics, so for one all are read. */
static bool can_leave_out(const struct pprof *pprof, const char *metric)
{
    const struct word_list *names = pprof->reader->only_metrics;
    const struct metric_type *type = metric_type_find(metric);
    return names && pprof->named_counters == names->count && pprof->has_allocs && type &&
           type->display != DISPLAY_BY_DEFAULT && !is_named(pprof, metric);
}

/* A profile is of the profiler that its known sample types belong to. Counts of samples and CPU
 * time yield to the others, and callgrind's events in a pprof file are plain counters. */
static void read_kind(struct pprof *pprof, const struct field *field)
{
    uint64_t numbers[WIRE_NUMBERS];
    if (field->number != PPROF_SAMPLE_TYPE)
        return;
    pprof_numbers(pprof, field->bytes, numbers);
    const char *name = pprof_string(pprof, numbers[VALUE_TYPE_NAME]);
    const struct metric_type *type = metric_type_find(name);
    pprof->named_counters += type && type->kind == METRIC_COUNTER && is_named(pprof, name);
    pprof->has_allocs |= strcmp(name, "allocs") == 0;
    enum profile_kind kind = metric_profiler(name);
    /* Other tools have a "wall" too, but give no reasons. */
    if (strcmp(name, "wall") == 0)
        return;
    enum profile_kind *known = &pprof->profile->kind;
    if (kind != PROFILE_CALLGRIND && (*known == PROFILE_OTHER || *known == PROFILE_CPU))
        *known = kind;
}

static void read_sample_type(struct pprof *pprof, const uint64_t *numbers)
{
    const char *name = pprof_string(pprof, numbers[VALUE_TYPE_NAME]);
    enum unit unit = UNIT_COUNT;
    struct column column = {.scale = 1};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(pprof_string(pprof, numbers[VALUE_TYPE_UNIT]), units[i].name) == 0) {
            unit = units[i].unit;
            column.scale = units[i].scale;
        }
    }
    bool is_left_out = can_leave_out(pprof, name);
    column.metric = is_left_out ? NONE : reader_metric(pprof->reader, name, unit);
    if (column.metric == NONE && !is_left_out) {
        pprof->faulty = true;
        return;
    }
    VECTOR_PUSH(pprof->columns, column);
    if (pprof->columns.count > METRICS_MAX)
        pprof_fault(pprof, "there are too many sample types");
}

static void read_table_entry(struct pprof *pprof, const struct field *field)
{
    if (field->number != PPROF_SAMPLE_TYPE && field->number != PPROF_MAPPING &&
        field->number != PPROF_FUNCTION)
        return;
    uint64_t numbers[WIRE_NUMBERS];
    pprof_numbers(pprof, field->bytes, numbers);
    if (field->number == PPROF_SAMPLE_TYPE) {
        read_sample_type(pprof, numbers);
    } else if (field->number == PPROF_MAPPING) {
        struct module module = {pprof_string(pprof, numbers[MAPPING_PATH]),
                                pprof_string(pprof, numbers[MAPPING_BUILD_ID]), .linked = false};
        *id_map_slot(&pprof->mapping_ids, numbers[MAPPING_ID]) = pprof->mappings.count;
        VECTOR_PUSH(pprof->mappings,
                    (struct mapping){profile_module(pprof->profile, module),
                                     numbers[MAPPING_OFFSET] - numbers[MAPPING_START]});
    } else {
        const char *name = pprof_string(pprof, numbers[FUNCTION_NAME]);
        name = name[0] ? name : pprof_string(pprof, numbers[FUNCTION_SYSTEM_NAME]);
        struct function function = {name_tidy(name, strlen(name)),
                                    pprof_string(pprof, numbers[FUNCTION_FILE]),
                                    .line = numbers[FUNCTION_LINE], .unnamed = strstr(name, "+0x")};
        *id_map_slot(&pprof->function_ids, numbers[FUNCTION_ID]) = pprof->functions.count;
        VECTOR_PUSH(pprof->functions, function);
    }
}

/* Names a location's frame after one of its lines. */
static void read_line(struct pprof *pprof, struct wire message, struct frame *frame)
{
    uint64_t numbers[WIRE_NUMBERS];
    pprof_numbers(pprof, message, numbers);
    uint32_t known = id_map_get(&pprof->function_ids, numbers[LINE_FUNCTION]);
    if (known >= pprof->functions.count) {
        pprof_fault(pprof, "a location names a function that is not in the profile");
        return;
    }
    struct function function = pprof->functions.items[known];
    if (frame->module != NONE)
        function.object = pprof->profile->modules.items[frame->module].path;
    frame->function = function.name[0] ? profile_function(pprof->profile, function) : NONE;
    frame->file = function.file;
    frame->line = numbers[LINE_NUMBER];
}

static void read_location(struct pprof *pprof, const struct field *field)
{
    if (field->number != PPROF_LOCATION)
        return;
    uint64_t numbers[WIRE_NUMBERS];
    pprof_numbers(pprof, field->bytes, numbers);
    struct frame frame = {.function = NONE, .module = NONE, .address = numbers[LOCATION_ADDRESS]};
    uint32_t mapping = id_map_get(&pprof->mapping_ids, numbers[LOCATION_MAPPING]);
    if (mapping < pprof->mappings.count) {
        frame.module = pprof->mappings.items[mapping].module;
        frame.address += frame.address ? pprof->mappings.items[mapping].bias : 0;
    }
    struct location location = {.first = pprof->inlined_frames.count};
    struct wire message = field->bytes;
    /* Each line but the last is inlined into the next. */
    for (struct field line; wire_field(&message, &line);) {
        if (line.number != LOCATION_LINE)
            continue;
        if (frame.function != NONE) {
            frame.inlined = true;
            VECTOR_PUSH(pprof->inlined_frames, profile_frame(pprof->profile, frame));
        }
        read_line(pprof, line.bytes, &frame);
    }
    frame.inlined = false;
    uint32_t outermost = profile_frame(pprof->profile, frame);
    location.count = pprof->inlined_frames.count - location.first;
    if (location.count >= INLINED_MAX)
        pprof_fault(pprof, "a location has more than the limit of 1,024 inlined calls");
    if (numbers[LOCATION_ID] != pprof->locations.count + 1 || pprof->location_ids.count > 0)
        *id_map_slot(&pprof->location_ids, numbers[LOCATION_ID]) = pprof->locations.count;
    else
        pprof->serial_locations++;
    VECTOR_PUSH(pprof->locations, location);
    VECTOR_PUSH(pprof->outermost_frames, outermost);
}

static void run_pass(struct pprof *pprof, void (*read)(struct pprof *, const struct field *))
{
    struct wire wire = whole(pprof->reader->data, pprof->reader->size);
    pprof->message = wire.at;
    for (struct field field; !pprof->faulty && wire_field(&wire, &field);
         pprof->message = wire.at) {
        if (read != pprof_read_sample && read != read_string && pprof->message == pprof->samples.at)
            wire.at = pprof->samples.end;
        else
            read(pprof, &field);
    }
    if (wire.broken)
        pprof_fault(pprof, "a field runs past the end: the profile is cut off or damaged");
}

static void describe_metrics(struct pprof *pprof)
{
    struct profile *profile = pprof->profile;
    struct source *source = reader_source(pprof->reader);
    if (profile->kind == PROFILE_HEAP && pprof->settings[PPROF_PERIOD] > 1)
        source->sampling_gap = (double)pprof->settings[PPROF_PERIOD];
    source->sampled_in_time = profile->kind != PROFILE_HEAP && profile_ticks(profile);
    profile->drop_frames = pprof_string(pprof, pprof->settings[PPROF_DROP_FRAMES]);
    profile->keep_frames = pprof_string(pprof, pprof->settings[PPROF_KEEP_FRAMES]);

    /* The file's own choice of a default holds, except in the agent's kinds of dump. */
    bool has_default = false;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        enum metric_display *display = &profile->metrics.items[i].display;
        if (profile->kind == PROFILE_CPU && *display == DISPLAY_BY_DEFAULT)
            *display = DISPLAY_ON_REQUEST;
        has_default |= *display == DISPLAY_BY_DEFAULT;
    }
    const char *chosen = pprof_string(pprof, pprof->settings[PPROF_DEFAULT_SAMPLE_TYPE]);
    struct metric *metric = profile_find_metric(profile, chosen);
    uint32_t last = pprof->columns.items[pprof->columns.count - 1].metric;
    if (!metric && last != NONE)
        metric = &profile->metrics.items[last];
    if (metric && !has_default)
        metric->display = DISPLAY_BY_DEFAULT;
}

static int read_pprof(struct reader *reader)
{
    struct pprof pprof = {.reader = reader, .profile = reader->profile};
    pprof.implied_thread =
        json_integer_value(json_object_get(reader_source(reader)->details, "thread"));
    run_pass(&pprof, read_string);
    run_pass(&pprof, read_kind);
    run_pass(&pprof, read_table_entry);
    run_pass(&pprof, read_location);
    if (pprof.columns.count == 0)
        pprof_fault(&pprof, "there is no sample type: the profile is cut off, or not pprof's");
    else
        describe_metrics(&pprof);
    run_pass(&pprof, pprof_read_sample);

    free(pprof.strings.items);
    free(pprof.columns.items);
    free(pprof.mappings.items);
    free(pprof.functions.items);
    free(pprof.locations.items);
    free(pprof.outermost_frames.items);
    free(pprof.inlined_frames.items);
    id_map_free(&pprof.mapping_ids);
    id_map_free(&pprof.function_ids);
    id_map_free(&pprof.location_ids);
    free(pprof.ids.items);
    free(pprof.previous_ids.items);
    free(pprof.new_locations.items);
    free(pprof.path.items);
    return pprof.faulty ? -1 : 0;
}

const struct input_format pprof_format = {"pprof", .matches_bytes = matches_bytes,
                                          .read = read_pprof};
