/* The samples of a pprof profile: their stacks, values and labels. */
#include <endian.h>
#include <string.h>

#include "model/names.h"
#include "read/pprof_reader.h"

/* IDs of one to three bytes come in no order, so a branch on their size would often be wrong. */
static bool read_id(struct wire *ids, uint64_t *id)
{
    uint32_t word = UINT32_MAX;
    if ((size_t)(ids->end - ids->at) >= sizeof(word))
        memcpy(&word, ids->at, sizeof(word));
    word = le32toh(word);
    uint32_t last_bytes = ~word & 0x808080;
    if (!last_bytes)
        return wire_varint(ids, id);
    word &= last_bytes ^ (last_bytes - 1); /* up to the first of them */
    *id = (word & 0x7f) | (word >> 1 & 0x7f << 7) | (word >> 2 & 0x7f << 14);
    ids->at += __builtin_ctz(last_bytes) / 8 + 1;
    return true;
}

/* Or NONE. Of two with one ID, the later counts. */
static uint32_t find_location(const struct pprof *pprof, uint64_t id)
{
    uint32_t known = pprof->location_ids.count ? id_map_get(&pprof->location_ids, id) : NONE;
    return known == NONE && id - 1 < pprof->serial_locations ? id - 1 : known;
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

/* Lists the locations of the IDs before the last `known` bytes. */
static bool find_new_locations(struct pprof *pprof, size_t known)
{
    struct wire ids = {pprof->ids.items, pprof->ids.items + pprof->ids.count, false};
    size_t room = STACK_DEPTH_MAX - pprof->path.count;
    pprof->new_locations.count = 0;
    for (size_t size; (size = ids.end - ids.at) > known; room--) {
        uint64_t id;
        uint32_t location = read_id(&ids, &id) ? find_location(pprof, id) : NONE;
        if (location == NONE || room == 0) {
            pprof_fault(pprof, location != NONE
                                   ? "a stack is deeper than the limit of 100,000 frames"
                                   : "a sample names a location that is not in the profile");
            return false;
        }
        __builtin_prefetch(&pprof->outermost_frames.items[location]);
        VECTOR_PUSH(pprof->new_locations, (struct new_location){size, location});
    }
    return true;
}

static uint32_t enter_location(struct pprof *pprof, uint32_t node, uint32_t number)
{
    node = profile_node(pprof->profile, node, pprof->outermost_frames.items[number]);
    const struct location *location = &pprof->locations.items[number];
    for (uint32_t i = pprof->inlined_frames.count ? location->count : 0; i-- > 0;)
        node = profile_node(pprof->profile, node, pprof->inlined_frames.items[location->first + i]);
    return node;
}

/* Only the part that differs from the last sample's stack is looked up. */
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
    if (!find_new_locations(pprof, step.size))
        return profile_empty_stack(pprof->profile);
    for (size_t i = pprof->new_locations.count; i-- > 0;) {
        struct new_location location = pprof->new_locations.items[i];
        step =
            (struct stack_step){location.size, enter_location(pprof, step.node, location.number)};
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
        enum wait_reason reason = wait_reason_named(pprof_string(pprof, numbers[LABEL_TEXT]));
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
    pprof_numbers(pprof, message, numbers);
    const char *key = pprof_string(pprof, numbers[LABEL_KEY]);
    if (strcmp(key, "thread") == 0) {
        sample->thread = numbers[LABEL_NUMBER];
    } else if (pprof->profile->kind == PROFILE_WALL) {
        read_wait_label(pprof, key, numbers, sample, stretch);
    } else if (strcmp(key, "size") == 0 || strcmp(key, "bytes") == 0) {
        sample->size = size_class_bound(numbers[LABEL_NUMBER]);
    } else if (strcmp(key, "held_by") == 0) {
        const char *name = pprof_string(pprof, numbers[LABEL_TEXT]);
        sample->held_by = name_tidy(name, strlen(name));
    }
}

void pprof_read_sample(struct pprof *pprof, const struct field *field)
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
        pprof_fault(pprof, message.broken ? "a sample is malformed"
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
