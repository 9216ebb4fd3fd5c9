#include "output/pprof.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "output/gzip.h"
#include "pprof_fields.h"
#include "unwind/stacks.h"
#include "util/pages.h"

enum { BUFFER_SIZE = 1 << 17, MESSAGE_MAX = 1 << 13, ID_BYTES_MAX = 4, SMALL_MESSAGE_MAX = 127 };

/* The last sample's stack, already encoded. The next one mostly has the same outer frames. */
struct path {
    size_t depth;
    uint32_t nodes[DEPTH_MAX + 1]; /* from the root inward */
    uint16_t starts[DEPTH_MAX + 1];
    uint8_t bytes[DEPTH_MAX * ID_BYTES_MAX]; /* filled from the end */
    uint32_t inner[DEPTH_MAX];
};

struct writer {
    const struct pprof_source *source;
    uint32_t location_count, string_count;
    uint32_t label_keys[PPROF_LABELS_MAX]; /* strings; a key's texts follow it */
    uint32_t *sample_stacks, *location_ids;
    uint16_t *depths; /* of the nodes in use; 0 for the others, and for roots */
    struct gzip gzip;
    struct path path;
    uint8_t *at;
    uint8_t buffer[BUFFER_SIZE + MESSAGE_MAX];
};

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

static size_t varint_size(uint64_t value)
{
    return (63 ^ __builtin_clzll(value | 1)) / 7 + 1;
}

static uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
    *at++ = field << 3 | WIRE_VARINT;
    return put_varint(at, value);
}

static uint8_t *put_bytes(uint8_t *at, unsigned field, const void *bytes, size_t count)
{
    *at++ = field << 3 | WIRE_BYTES;
    return mempcpy(put_varint(at, count), bytes, count);
}

/* Begins a field of at most SMALL_MESSAGE_MAX bytes, whose length close_small() fills in. */
static uint8_t *open_small(uint8_t *at, unsigned field)
{
    *at = field << 3 | WIRE_BYTES;
    return at + 2;
}

static uint8_t *close_small(uint8_t *start, uint8_t *end)
{
    start[-1] = end - start;
    return end;
}

static uint8_t *put_pair(uint8_t *at, unsigned field, unsigned first_field, uint64_t first,
                         unsigned second_field, uint64_t second)
{
    uint8_t *start = open_small(at, field);
    return close_small(start,
                       put_number(put_number(start, first_field, first), second_field, second));
}

/* Ends a field of the profile's own, and makes sure of room for the next. */
static void advance(struct writer *writer, uint8_t *end)
{
    writer->at = end;
    if (end - writer->buffer >= BUFFER_SIZE) {
        gzip_write(&writer->gzip, writer->buffer, end - writer->buffer);
        writer->at = writer->buffer;
    }
}

static uint32_t write_string(struct writer *writer, const char *text)
{
    advance(writer, put_bytes(writer->at, PPROF_STRING, text, strnlen(text, MESSAGE_MAX / 2)));
    return writer->string_count++;
}

static uint32_t write_type(struct writer *writer, unsigned field, struct pprof_type type)
{
    uint32_t name = write_string(writer, type.name), unit = write_string(writer, type.unit);
    advance(writer, put_pair(writer->at, field, VALUE_TYPE_NAME, name, VALUE_TYPE_UNIT, unit));
    return name;
}

static void write_header(struct writer *writer)
{
    const struct pprof_source *source = writer->source;
    write_string(writer, "");
    for (size_t i = 0; i < source->type_count; i++) {
        uint32_t name = write_type(writer, PPROF_SAMPLE_TYPE, source->types[i]);
        if (i == source->default_type)
            advance(writer, put_number(writer->at, PPROF_DEFAULT_SAMPLE_TYPE, name));
    }
    write_type(writer, PPROF_PERIOD_TYPE, source->period_type);
    advance(writer, put_number(writer->at, PPROF_PERIOD, source->period));
    if (!writer->gzip.part->is_neutral)
        advance(writer, put_number(writer->at, PPROF_TIME, writer->gzip.part->span->start));
    for (size_t i = 0; i < PPROF_LABELS_MAX && source->label_keys[i]; i++) {
        writer->label_keys[i] = write_string(writer, source->label_keys[i]);
        for (const char *const *text = source->label_texts[i]; text && *text; text++)
            write_string(writer, *text);
    }
}

static uintptr_t address_in_file(const struct writer *writer, const struct module *module,
                                 uintptr_t address)
{
    return module && writer->gzip.part->is_neutral
               ? address - module->start + module_neutral_start(module)
               : address;
}

static void write_mapping(struct writer *writer, const struct module *module)
{
    uint32_t file = write_string(writer, module->path);
    uint32_t build_id = write_string(writer, module->build_id);
    uint8_t *start = open_small(writer->at, PPROF_MAPPING), *at = start;
    at = put_number(at, MAPPING_ID, module->index + 1);
    at = put_number(at, MAPPING_START, address_in_file(writer, module, module->start));
    at = put_number(at, MAPPING_LIMIT, address_in_file(writer, module, module->end));
    at = put_number(at, MAPPING_OFFSET, module->offset);
    at = put_number(at, MAPPING_PATH, file);
    at = put_number(at, MAPPING_BUILD_ID, build_id);
    advance(writer, close_small(start, at));
}

/* pprof takes the first mapping for the program itself. */
static void write_mappings(struct writer *writer)
{
    const struct module *program = modules_locate(getauxval(AT_ENTRY));
    if (program)
        write_mapping(writer, program);
    for (size_t i = 0, count = modules_count(); i < count; i++)
        if (modules_at(i) != program)
            write_mapping(writer, modules_at(i));
}

static void mark_stack(struct writer *writer, uint32_t node)
{
    uint32_t *inner = writer->path.inner;
    size_t count = 0;
    for (; node >= NODE_FIRST && !writer->depths[node]; node = stacks_node(node)->parent) {
        inner[count++] = node;
        writer->location_ids[stacks_node(node)->location] = 1;
    }
    for (uint16_t depth = writer->depths[node]; count-- > 0;)
        writer->depths[inner[count]] = ++depth;
}

/* Chooses the samples to write, and marks the locations on their stacks. */
static void choose(struct writer *writer)
{
    const struct pprof_source *source = writer->source;
    for (uint32_t i = source->first; i < source->end; i++) {
        uint32_t stack = source->stack(source->context, i);
        writer->sample_stacks[i - source->first] = stack;
        mark_stack(writer, stack);
    }
}

static void write_locations(struct writer *writer)
{
    uint32_t id = 0;
    for (uint32_t i = 0; i < writer->location_count; i++) {
        if (!writer->location_ids[i])
            continue;
        const struct location *location = locations_at(i);
        writer->location_ids[i] = ++id;
        uint8_t *start = open_small(writer->at, PPROF_LOCATION), *at = start;
        at = put_number(at, LOCATION_ID, id);
        if (location->module)
            at = put_number(at, LOCATION_MAPPING, location->module->index + 1);
        at = put_number(at, LOCATION_ADDRESS,
                        address_in_file(writer, location->module, location->return_address - 1));
        advance(writer, close_small(start, at));
    }
}

static void follow_stack(struct writer *writer, uint32_t node)
{
    struct path *path = &writer->path;
    size_t inner_count = 0;
    for (; node >= NODE_FIRST; node = stacks_node(node)->parent) {
        if (writer->depths[node] <= path->depth && path->nodes[writer->depths[node]] == node)
            break;
        path->inner[inner_count++] = node;
    }
    path->depth = writer->depths[node];
    path->nodes[path->depth] = node;
    while (inner_count-- > 0) {
        uint32_t id = writer->location_ids[stacks_node(path->inner[inner_count])->location];
        size_t start = path->starts[path->depth++] - varint_size(id);
        put_varint(&path->bytes[start], id);
        path->nodes[path->depth] = path->inner[inner_count];
        path->starts[path->depth] = start;
    }
}

static uint8_t *put_values(struct writer *writer, uint8_t *at, uint32_t number)
{
    struct pprof_sample sample;
    sample.truncated = writer->path.nodes[0] == NODE_TRUNCATED_ROOT;
    writer->source->fill(writer->source->context, number, &sample);
    uint8_t *start = at = open_small(at, SAMPLE_VALUE);
    for (size_t i = 0; i < writer->source->type_count; i++)
        at = put_varint(at, sample.values[i]);
    at = close_small(start, at);
    for (size_t i = 0; i < sample.label_count; i++) {
        if (sample.labels[i] == PPROF_NO_LABEL)
            continue;
        bool is_text = writer->source->label_texts[i];
        at = put_pair(at, SAMPLE_LABEL, LABEL_KEY, writer->label_keys[i],
                      is_text ? LABEL_TEXT : LABEL_NUMBER,
                      sample.labels[i] + (is_text ? writer->label_keys[i] + 1 : 0));
    }
    return at;
}

static void write_sample(struct writer *writer, uint32_t number, uint32_t stack)
{
    const struct path *path = &writer->path;
    follow_stack(writer, stack);
    size_t start = path->starts[path->depth], stack_size = sizeof(path->bytes) - start;
    uint8_t rest[2 * SMALL_MESSAGE_MAX];
    size_t rest_size = put_values(writer, rest, number) - rest;

    uint8_t *at = writer->at;
    *at++ = PPROF_SAMPLE << 3 | WIRE_BYTES;
    at = put_varint(at, 1 + varint_size(stack_size) + stack_size + rest_size);
    at = put_bytes(at, SAMPLE_LOCATION, &path->bytes[start], stack_size);
    advance(writer, mempcpy(at, rest, rest_size));
}

static void write_profile(struct writer *writer, struct part *part)
{
    const struct pprof_source *source = writer->source;
    writer->path.starts[0] = sizeof(writer->path.bytes);
    writer->path.depth = writer->string_count = 0;
    writer->at = writer->buffer;
    choose(writer);

    gzip_begin(&writer->gzip, part, Z_BEST_SPEED);
    write_header(writer);
    write_mappings(writer);
    write_locations(writer);
    for (uint32_t i = source->first; i < source->end; i++)
        if (writer->sample_stacks[i - source->first] != NODE_NONE)
            write_sample(writer, i, writer->sample_stacks[i - source->first]);
    gzip_end(&writer->gzip, writer->buffer, writer->at - writer->buffer);
}

/* The writer stays mapped from one checkpoint to the next, which saves its page faults. */
void pprof_write(struct part *part, const struct pprof_source *source)
{
    static struct writer *writer;
    size_t sample_count = source->end - source->first, location_count = locations_count();
    size_t size = (sample_count + location_count + 1) * sizeof(uint32_t) +
                  source->node_count * sizeof(uint16_t);
    uint32_t *tables = pages_map(size);
    writer = writer ? writer : pages_map(sizeof(*writer));
    if (writer && tables) {
        writer->source = source;
        writer->location_count = location_count;
        writer->sample_stacks = tables;
        writer->location_ids = writer->sample_stacks + sample_count;
        writer->depths = (uint16_t *)(writer->location_ids + location_count);
        write_profile(writer, part);
    } else {
        part->error = ENOMEM;
    }
    pages_unmap(tables, size);
    if (part->span->reason != SAVE_CHECKPOINT) {
        pages_unmap(writer, sizeof(*writer));
        writer = NULL;
    }
}
