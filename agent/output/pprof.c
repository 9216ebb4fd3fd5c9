#include "output/pprof.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>

#include "output/gzip.h"
#include "pprof_fields.h"
#include "unwind/stacks.h"
#include "util/pages.h"

enum { ID_BYTES_MAX = 4, STACK_SIZE_MAX = DEPTH_MAX * ID_BYTES_MAX, SMALL_MESSAGE_MAX = 127 };

/* Copying so many bytes too many is quicker than copying just enough. */
enum { COPY_STEP = 128 };

_Static_assert(STACK_SIZE_MAX + 4 * COPY_STEP <= GZIP_ROOM, "a sample is put in one piece");

/* Tables of recent nodes have so many places. A node that has lost its place costs only time. */
enum { RECENT_NODES = 1024 };

/* The last sample's stack, already encoded. The next one mostly has the same outer frames. */
struct path {
    size_t depth;
    uint32_t nodes[DEPTH_MAX + 1]; /* from the root inward */
    uint16_t sizes[DEPTH_MAX + 1];
    uint16_t depths[RECENT_NODES];
    struct frame_id {
        uint32_t node, id;
    } inner[DEPTH_MAX];
    uint8_t bytes[STACK_SIZE_MAX + COPY_STEP]; /* they end at STACK_SIZE_MAX */
};

struct writer {
    const struct pprof_source *source;
    struct part *part;
    struct gzip *gzip;
    uint8_t *at;
    uint32_t location_count, string_count;
    uint32_t label_keys[PPROF_LABELS_MAX]; /* strings; a key's texts follow it */
    uint32_t *sample_stacks, *location_ids;
    uint32_t visited[RECENT_NODES];
    struct path path;
    uint32_t tables[]; /* sample_stacks and location_ids */
};

ALWAYS_INLINE uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

ALWAYS_INLINE size_t varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= 0x80; value >>= 7)
        size++;
    return size;
}

ALWAYS_INLINE uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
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

ALWAYS_INLINE uint8_t *put_pair(uint8_t *at, unsigned field, unsigned first_field, uint64_t first,
                                unsigned second_field, uint64_t second)
{
    uint8_t *start = open_small(at, field);
    return close_small(start,
                       put_number(put_number(start, first_field, first), second_field, second));
}

/* Ends a field of the profile's own, and makes sure of room for the next. */
static void advance(struct writer *writer, uint8_t *end)
{
    writer->at = gzip_advance(writer->gzip, end);
}

static uint32_t write_string(struct writer *writer, const char *text)
{
    advance(writer, put_bytes(writer->at, PPROF_STRING, text, strnlen(text, GZIP_ROOM / 2)));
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
    if (!writer->part->is_neutral)
        advance(writer, put_number(writer->at, PPROF_TIME, writer->part->span->start));
    for (size_t i = 0; i < PPROF_LABELS_MAX && source->label_keys[i]; i++) {
        writer->label_keys[i] = write_string(writer, source->label_keys[i]);
        for (const char *const *text = source->label_texts[i]; text && *text; text++)
            write_string(writer, *text);
    }
}

static uintptr_t address_in_file(const struct writer *writer, const struct module *module,
                                 uintptr_t address)
{
    return module && writer->part->is_neutral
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

static void write_location(struct writer *writer, uint32_t number)
{
    const struct location *location = locations_at(number);
    uint32_t id = writer->location_ids[number] = ++writer->location_count;
    uint8_t *start = open_small(writer->at, PPROF_LOCATION), *at = start;
    at = put_number(at, LOCATION_ID, id);
    if (location->module)
        at = put_number(at, LOCATION_MAPPING, location->module->index + 1);
    at = put_number(at, LOCATION_ADDRESS,
                    address_in_file(writer, location->module, location->return_address - 1));
    advance(writer, close_small(start, at));
}

static void write_new_locations(struct writer *writer, uint32_t node)
{
    while (node >= NODE_FIRST && writer->visited[node % RECENT_NODES] != node) {
        struct node inner = *stacks_node(node);
        writer->visited[node % RECENT_NODES] = node;
        if (UNLIKELY(!writer->location_ids[inner.location]))
            write_location(writer, inner.location);
        node = inner.parent;
    }
}

/* Makes the path that of the node's stack. */
static void follow_stack(struct writer *writer, uint32_t node)
{
    struct path *path = &writer->path;
    struct frame_id *inner = path->inner;
    size_t count = 0, depth = 0;
    for (; node >= NODE_FIRST; node = stacks_node(node)->parent) {
        size_t known = path->depths[node % RECENT_NODES];
        if ((path->nodes[known] == node) & (known <= path->depth)) {
            depth = known;
            break;
        }
        inner[count].node = node;
        inner[count++].id = writer->location_ids[stacks_node(node)->location];
    }
    path->nodes[depth] = node;
    for (size_t size = path->sizes[depth]; count-- > 0;) {
        size += varint_size(inner[count].id);
        put_varint(&path->bytes[STACK_SIZE_MAX - size], inner[count].id);
        path->nodes[++depth] = inner[count].node;
        path->sizes[depth] = size;
        path->depths[inner[count].node % RECENT_NODES] = depth;
    }
    path->depth = depth;
}

static uint8_t *put_values(const struct writer *writer, uint8_t *restrict at, uint32_t number)
{
    const struct pprof_source *source = writer->source;
    struct pprof_sample sample;
    sample.truncated = writer->path.nodes[0] == NODE_TRUNCATED_ROOT;
    source->fill(source->context, number, &sample);
    uint8_t *start = at = open_small(at, SAMPLE_VALUE);
    for (size_t i = 0, count = source->type_count; i < count; i++)
        at = put_varint(at, sample.values[i]);
    at = close_small(start, at);
    for (size_t i = 0; i < sample.label_count; i++) {
        if (sample.labels[i] == PPROF_NO_LABEL)
            continue;
        bool is_text = source->label_texts[i];
        at = put_pair(at, SAMPLE_LABEL, LABEL_KEY, writer->label_keys[i],
                      is_text ? LABEL_TEXT : LABEL_NUMBER,
                      sample.labels[i] + (is_text ? writer->label_keys[i] + 1 : 0));
    }
    return at;
}

ALWAYS_INLINE uint8_t *copy_in_steps(uint8_t *at, const uint8_t *bytes, size_t count)
{
    for (size_t done = 0; done < count; done += COPY_STEP)
        memcpy(at + done, bytes + done, COPY_STEP);
    return at + count;
}

static void write_sample(struct writer *writer, uint32_t number, uint32_t stack)
{
    const struct path *path = &writer->path;
    follow_stack(writer, stack);
    size_t stack_size = path->sizes[path->depth];
    uint8_t rest[2 * COPY_STEP]; /* the values and labels */
    size_t rest_size = put_values(writer, rest, number) - rest;

    uint8_t *at = writer->at;
    *at++ = PPROF_SAMPLE << 3 | WIRE_BYTES;
    at = put_varint(at, 1 + varint_size(stack_size) + stack_size + rest_size);
    *at++ = SAMPLE_LOCATION << 3 | WIRE_BYTES;
    at = put_varint(at, stack_size);
    at = copy_in_steps(at, &path->bytes[STACK_SIZE_MAX - stack_size], stack_size);
    advance(writer, copy_in_steps(at, rest, rest_size));
}

static void write_profile(struct writer *writer)
{
    const struct pprof_source *source = writer->source;
    write_header(writer);
    write_mappings(writer);
    for (uint32_t i = source->first; i < source->end; i++) {
        uint32_t stack = source->stack(source->context, i);
        writer->sample_stacks[i - source->first] = stack;
        write_new_locations(writer, stack);
    }
    for (uint32_t i = source->first; i < source->end; i++)
        if (writer->sample_stacks[i - source->first] != NODE_NONE)
            write_sample(writer, i, writer->sample_stacks[i - source->first]);
}

/* A small writer stays mapped from one checkpoint to the next, which saves its page faults. */
void pprof_write(struct part *part, const struct pprof_source *source)
{
    enum { KEPT_SIZE = 64 << 10 };
    static struct writer *kept;
    size_t sample_count = source->end - source->first;
    size_t size = sizeof(struct writer) + (sample_count + locations_count()) * sizeof(uint32_t);
    size_t mapped_size = size > KEPT_SIZE ? size : KEPT_SIZE;
    struct writer *writer =
        kept && size <= KEPT_SIZE ? memset(kept, 0, size) : pages_map(mapped_size);
    if (!writer) {
        part->error = ENOMEM;
        return;
    }
    if (writer != kept)
        pages_unmap(kept, KEPT_SIZE);
    writer->source = source;
    writer->part = part;
    writer->sample_stacks = writer->tables;
    writer->location_ids = writer->tables + sample_count;
    writer->gzip = gzip_begin(part, &writer->at);
    if (writer->gzip) {
        write_profile(writer);
        gzip_end(writer->gzip, writer->at);
    }
    kept = part->span->reason == SAVE_CHECKPOINT && size <= KEPT_SIZE ? writer : NULL;
    if (!kept)
        pages_unmap(writer, mapped_size);
}
