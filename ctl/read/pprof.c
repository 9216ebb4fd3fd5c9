/* pprof's protobuf profiles. Messages refer to each other by ID and may come in any order, so the
 * file is read in passes, each of which needs only the earlier ones. */
#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/stack.h"
#include "read/reader.h"
#include "read/wire.h"

enum { INLINED_MAX = 1024 };

struct mapping {
    uint32_t module;
    uint64_t bias; /* from an address to its offset in the file */
};

struct location {
    uint32_t first, count; /* its inlined frames, in location_frames, innermost first */
    uint32_t frame;        /* the outermost, and mostly the only one */
};

struct column {
    uint32_t metric; /* or NONE if it is left out */
    double scale;
};

struct pprof {
    struct reader *reader;
    struct profile *profile;
    const unsigned char *message; /* being read, for messages */
    bool faulty, has_allocs;
    uint32_t implied_thread; /* of the samples that name none */
    size_t named_counters;   /* how many of the reader's only_metrics the file has */
    bool has_serial_ids;     /* the locations are numbered from 1, in order */
    uint64_t settings[PPROF_LAST_FIELD + 1]; /* the profile's own varint fields */
    VECTOR(const char *) strings;
    VECTOR(struct column) columns;
    VECTOR(struct mapping) mappings;
    VECTOR(struct function) functions;
    VECTOR(struct location) locations;
    VECTOR(uint32_t) location_frames;
    struct id_map mapping_ids, function_ids, location_ids;
    struct wire samples; /* their first unbroken run, which the early passes skip */
    VECTOR(unsigned char) ids, previous_ids; /* a sample's locations as varints, innermost first */
    struct stack_path path;
};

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

/* Only the first fault is reported. The pass then ends after the current message. */
static void fault(struct pprof *pprof, const char *cause)
{
    if (!pprof->faulty)
        reader_fail_at(pprof->reader, (const char *)pprof->message - pprof->reader->data, "%s",
                       cause);
    pprof->faulty = true;
}

static void read_numbers(struct pprof *pprof, struct wire message, uint64_t numbers[WIRE_NUMBERS])
{
    if (!wire_numbers(message, numbers))
        fault(pprof, "a message is malformed");
}

static const char *string(struct pprof *pprof, uint64_t index)
{
    if (index < pprof->strings.count)
        return pprof->strings.items[index];
    if (index > 0)
        fault(pprof, "a string is missing from the table: the profile is cut off or damaged");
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
    read_numbers(pprof, field->bytes, numbers);
    const char *name = string(pprof, numbers[VALUE_TYPE_NAME]);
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
    const char *name = string(pprof, numbers[VALUE_TYPE_NAME]);
    enum unit unit = UNIT_COUNT;
    struct column column = {.scale = 1};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(string(pprof, numbers[VALUE_TYPE_UNIT]), units[i].name) == 0) {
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
        fault(pprof, "there are too many sample types");
}

static void read_table_entry(struct pprof *pprof, const struct field *field)
{
    if (field->number != PPROF_SAMPLE_TYPE && field->number != PPROF_MAPPING &&
        field->number != PPROF_FUNCTION)
        return;
    uint64_t numbers[WIRE_NUMBERS];
    read_numbers(pprof, field->bytes, numbers);
    if (field->number == PPROF_SAMPLE_TYPE) {
        read_sample_type(pprof, numbers);
    } else if (field->number == PPROF_MAPPING) {
        struct module module = {string(pprof, numbers[MAPPING_PATH]),
                                string(pprof, numbers[MAPPING_BUILD_ID]), .linked = false};
        *id_map_slot(&pprof->mapping_ids, numbers[MAPPING_ID]) = pprof->mappings.count;
        VECTOR_PUSH(pprof->mappings,
                    (struct mapping){profile_module(pprof->profile, module),
                                     numbers[MAPPING_OFFSET] - numbers[MAPPING_START]});
    } else {
        const char *name = string(pprof, numbers[FUNCTION_NAME]);
        name = name[0] ? name : string(pprof, numbers[FUNCTION_SYSTEM_NAME]);
        struct function function = {name_tidy(name, strlen(name)),
                                    string(pprof, numbers[FUNCTION_FILE]),
                                    .line = numbers[FUNCTION_LINE], .unnamed = strstr(name, "+0x")};
        *id_map_slot(&pprof->function_ids, numbers[FUNCTION_ID]) = pprof->functions.count;
        VECTOR_PUSH(pprof->functions, function);
    }
}

/* Names a location's frame after one of its lines. */
static void read_line(struct pprof *pprof, struct wire message, struct frame *frame)
{
    uint64_t numbers[WIRE_NUMBERS];
    read_numbers(pprof, message, numbers);
    uint32_t known = id_map_get(&pprof->function_ids, numbers[LINE_FUNCTION]);
    if (known >= pprof->functions.count) {
        fault(pprof, "a location names a function that is not in the profile");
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
    read_numbers(pprof, field->bytes, numbers);
    struct frame frame = {.function = NONE, .module = NONE, .address = numbers[LOCATION_ADDRESS]};
    uint32_t mapping = id_map_get(&pprof->mapping_ids, numbers[LOCATION_MAPPING]);
    if (mapping < pprof->mappings.count) {
        frame.module = pprof->mappings.items[mapping].module;
        frame.address += frame.address ? pprof->mappings.items[mapping].bias : 0;
    }
    struct location location = {.first = pprof->location_frames.count};
    struct wire message = field->bytes;
    /* Each line but the last is inlined into the next. */
    for (struct field line; wire_field(&message, &line);) {
        if (line.number != LOCATION_LINE)
            continue;
        if (frame.function != NONE) {
            frame.inlined = true;
            VECTOR_PUSH(pprof->location_frames, profile_frame(pprof->profile, frame));
        }
        read_line(pprof, line.bytes, &frame);
    }
    frame.inlined = false;
    location.frame = profile_frame(pprof->profile, frame);
    location.count = pprof->location_frames.count - location.first;
    pprof->has_serial_ids &= numbers[LOCATION_ID] == pprof->locations.count + 1;
    if (location.count >= INLINED_MAX)
        fault(pprof, "a location has more than the limit of 1,024 inlined calls");
    *id_map_slot(&pprof->location_ids, numbers[LOCATION_ID]) = pprof->locations.count;
    VECTOR_PUSH(pprof->locations, location);
}

static const struct location *find_location(const struct pprof *pprof, uint64_t id)
{
    uint32_t known = pprof->has_serial_ids ? id - 1 < pprof->locations.count ? id - 1 : NONE
                                           : id_map_get(&pprof->location_ids, id);
    return known < pprof->locations.count ? &pprof->locations.items[known] : NULL;
}

static size_t common_suffix(const unsigned char *a, const unsigned char *b, size_t limit)
{
    size_t size = 0;
    while (size + 8 <= limit && memcmp(a - size - 8, b - size - 8, 8) == 0)
        size += 8;
    while (size < limit && *(a - size - 1) == *(b - size - 1))
        size++;
    return size;
}

/* The IDs are read backwards, from where they differ from the last sample's. A varint ends in its
 * one byte below 0x80. */
static uint32_t read_stack(struct pprof *pprof)
{
    size_t size = pprof->ids.count, last_size = pprof->previous_ids.count;
    if (size == 0)
        return profile_empty_stack(pprof->profile);
    const unsigned char *ids = pprof->ids.items;
    size_t shared = last_size == 0
                        ? 0
                        : common_suffix(ids + size, pprof->previous_ids.items + last_size,
                                        size < last_size ? size : last_size);
    /* The last shared byte may be the end of a longer varint here. */
    bool is_split = shared > 0 && shared < size && ids[size - shared - 1] >= 0x80;
    struct stack_step step = stack_path_cut(&pprof->path, shared - is_split);
    while (step.size < size) {
        struct wire id = {ids + size - step.size - 1, ids + size - step.size, false};
        while (id.at > ids && id.at[-1] >= 0x80)
            id.at--;
        step.size = ids + size - id.at;
        uint64_t number;
        const struct location *location =
            wire_varint(&id, &number) ? find_location(pprof, number) : NULL;
        if (!location || pprof->path.count == STACK_DEPTH_MAX) {
            fault(pprof, location ? "a stack is deeper than the limit of 100,000 frames"
                                  : "a sample names a location that is not in the profile");
            return profile_empty_stack(pprof->profile);
        }
        step.node = profile_node(pprof->profile, step.node, location->frame);
        for (uint32_t i = location->count; i-- > 0;)
            step.node = profile_node(pprof->profile, step.node,
                                     pprof->location_frames.items[location->first + i]);
        VECTOR_PUSH(pprof->path, step);
    }
    __typeof__(pprof->ids) spare = pprof->previous_ids;
    pprof->previous_ids = pprof->ids;
    pprof->ids = spare;
    return step.node;
}

static void append_ids(struct pprof *pprof, struct wire bytes)
{
    size_t size = bytes.end - bytes.at;
    if (pprof->ids.count + size >= pprof->ids.capacity) {
        pprof->ids.capacity = 2 * (pprof->ids.count + size) + 1;
        pprof->ids.items = xreallocarray(pprof->ids.items, pprof->ids.capacity, 1);
    }
    memcpy(pprof->ids.items + pprof->ids.count, bytes.at, size);
    pprof->ids.count += size;
}

/* A wall profile's sample may stand for one long sleep. */
struct stretch {
    uint64_t start, duration;
};

static void read_wait_label(struct pprof *pprof, const char *key, const uint64_t *numbers,
                            struct sample *sample, struct stretch *stretch)
{
    if (strcmp(key, "reason") == 0) {
        enum wait_reason reason = wait_reason_named(string(pprof, numbers[LABEL_TEXT]));
        sample->wait.reason = reason == REASON_COUNT ? REASON_OTHER : reason;
    } else if (strcmp(key, "lock") == 0) {
        sample->wait.lock = numbers[LABEL_NUMBER];
    } else if (strcmp(key, "start") == 0) {
        stretch->start = numbers[LABEL_NUMBER];
    } else if (strcmp(key, "duration") == 0) {
        stretch->duration = numbers[LABEL_NUMBER];
    }
}

static void set_time(struct pprof *pprof, uint32_t sample, const char *name, uint64_t time)
{
    uint32_t metric = reader_metric(pprof->reader, name, UNIT_NANOSECONDS);
    pprof->faulty |= metric == NONE;
    if (metric != NONE)
        pprof->profile->metrics.items[metric].values[sample] = (double)time;
}

static void read_label(struct pprof *pprof, struct wire message, struct sample *sample,
                       struct stretch *stretch)
{
    uint64_t numbers[WIRE_NUMBERS];
    read_numbers(pprof, message, numbers);
    const char *key = string(pprof, numbers[LABEL_KEY]);
    if (strcmp(key, "thread") == 0) {
        sample->thread = numbers[LABEL_NUMBER];
    } else if (pprof->profile->kind == PROFILE_WALL) {
        read_wait_label(pprof, key, numbers, sample, stretch);
    } else if (strcmp(key, "size") == 0 || strcmp(key, "bytes") == 0) {
        sample->size = size_class_bound(numbers[LABEL_NUMBER]);
    } else if (strcmp(key, "held_by") == 0) {
        const char *name = string(pprof, numbers[LABEL_TEXT]);
        sample->held_by = name_tidy(name, strlen(name));
    }
}

static void read_sample(struct pprof *pprof, const struct field *field)
{
    if (field->number != PPROF_SAMPLE)
        return;
    reader_advance(pprof->reader, (const char *)pprof->message);
    struct sample sample = {
        .source = pprof->reader->source, .thread = pprof->implied_thread, .routine = NONE};
    struct stretch stretch = {0};
    int64_t values[METRICS_MAX];
    size_t count = 0;
    struct wire message = field->bytes;
    pprof->ids.count = 0;
    for (struct field part; wire_field(&message, &part); message.broken |= part.bytes.broken) {
        if (part.number == SAMPLE_LOCATION)
            append_ids(pprof, part.bytes);
        else if (part.number == SAMPLE_LABEL)
            read_label(pprof, part.bytes, &sample, &stretch);
        else if (part.number == SAMPLE_VALUE)
            for (uint64_t value; wire_varint(&part.bytes, &value); count++)
                values[count % METRICS_MAX] = (int64_t)value;
    }
    if (message.broken || count != pprof->columns.count) {
        fault(pprof, message.broken ? "a sample is malformed"
                                    : "a sample has not one value for each sample type");
        return;
    }
    sample.node = read_stack(pprof);
    uint32_t id = profile_add_sample(pprof->profile, sample);
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &pprof->columns.items[i];
        if (column->metric != NONE)
            pprof->profile->metrics.items[column->metric].values[id] =
                (double)values[i] * column->scale;
    }
    if (stretch.duration) {
        set_time(pprof, id, "stretch", stretch.duration);
        set_time(pprof, id, "stretch-start", stretch.start);
    }
}

static void run_pass(struct pprof *pprof, void (*read)(struct pprof *, const struct field *))
{
    struct wire wire = whole(pprof->reader->data, pprof->reader->size);
    pprof->message = wire.at;
    for (struct field field; !pprof->faulty && wire_field(&wire, &field);
         pprof->message = wire.at) {
        if (read != read_sample && read != read_string && pprof->message == pprof->samples.at)
            wire.at = pprof->samples.end;
        else
            read(pprof, &field);
    }
    if (wire.broken)
        fault(pprof, "a field runs past the end: the profile is cut off or damaged");
}

static void describe_metrics(struct pprof *pprof)
{
    struct profile *profile = pprof->profile;
    struct source *source = reader_source(pprof->reader);
    if (profile->kind == PROFILE_HEAP && pprof->settings[PPROF_PERIOD] > 1)
        source->sampling_gap = (double)pprof->settings[PPROF_PERIOD];
    source->sampled_in_time = profile->kind != PROFILE_HEAP && profile_ticks(profile);
    profile->drop_frames = string(pprof, pprof->settings[PPROF_DROP_FRAMES]);
    profile->keep_frames = string(pprof, pprof->settings[PPROF_KEEP_FRAMES]);

    /* The file's own choice of a default holds, except in the agent's kinds of dump. */
    bool has_default = false;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        enum metric_display *display = &profile->metrics.items[i].display;
        if (profile->kind == PROFILE_CPU && *display == DISPLAY_BY_DEFAULT)
            *display = DISPLAY_ON_REQUEST;
        has_default |= *display == DISPLAY_BY_DEFAULT;
    }
    const char *chosen = string(pprof, pprof->settings[PPROF_DEFAULT_SAMPLE_TYPE]);
    struct metric *metric = profile_find_metric(profile, chosen);
    uint32_t last = pprof->columns.items[pprof->columns.count - 1].metric;
    if (!metric && last != NONE)
        metric = &profile->metrics.items[last];
    if (metric && !has_default)
        metric->display = DISPLAY_BY_DEFAULT;
}

static int read_pprof(struct reader *reader)
{
    struct pprof pprof = {.reader = reader, .profile = reader->profile, .has_serial_ids = true};
    pprof.implied_thread =
        json_integer_value(json_object_get(reader_source(reader)->details, "thread"));
    run_pass(&pprof, read_string);
    run_pass(&pprof, read_kind);
    run_pass(&pprof, read_table_entry);
    run_pass(&pprof, read_location);
    if (pprof.columns.count == 0)
        fault(&pprof, "there is no sample type: the profile is cut off, or not pprof's");
    else
        describe_metrics(&pprof);
    run_pass(&pprof, read_sample);

    free(pprof.strings.items);
    free(pprof.columns.items);
    free(pprof.mappings.items);
    free(pprof.functions.items);
    free(pprof.locations.items);
    free(pprof.location_frames.items);
    id_map_free(&pprof.mapping_ids);
    id_map_free(&pprof.function_ids);
    id_map_free(&pprof.location_ids);
    free(pprof.ids.items);
    free(pprof.previous_ids.items);
    free(pprof.path.items);
    return pprof.faulty ? -1 : 0;
}

const struct input_format pprof_format = {"pprof", .matches_bytes = matches_bytes,
                                          .read = read_pprof};
