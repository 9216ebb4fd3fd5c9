#include <stdlib.h>
#include <string.h>
#include <xxhash.h>
#include <zlib.h>

#include "analyze/quality.h"
#include "model/amount.h"
#include "pprof_fields.h"
#include "write/export.h"
#include "write/rounding.h"

/* The model has offsets, so each module is given an address range of its own. */
enum { MODULE_BITS = 40, MODULE_RANGES = (1 << 22) - 1, FLUSH_SIZE = 1 << 16 };

NAMED_VECTOR(message, unsigned char);

struct writer {
    const struct profile *profile;
    FILE *stream;
    z_stream gzip;
    struct message out, entry, inner; /* the file, a message in it, and one in that */
    struct id_map string_ids;
    uint32_t string_count;
    uint64_t *module_start;
    uint32_t *location, *caller; /* by node: its location, and the node that made the real call */
};

static void put_varint(struct message *message, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VECTOR_PUSH(*message, (unsigned char)(value | 0x80));
    VECTOR_PUSH(*message, (unsigned char)value);
}

static void put_number(struct message *message, unsigned field, uint64_t value)
{
    if (value != 0) {
        put_varint(message, field << 3 | WIRE_VARINT);
        put_varint(message, value);
    }
}

static void put_bytes(struct message *message, unsigned field, const void *bytes, size_t size)
{
    put_varint(message, field << 3 | WIRE_BYTES);
    put_varint(message, size);
    for (size_t i = 0; i < size; i++)
        VECTOR_PUSH(*message, ((const unsigned char *)bytes)[i]);
}

/* Empties `inner` into `outer`. */
static void put_message(struct message *outer, unsigned field, struct message *inner)
{
    put_bytes(outer, field, inner->items, inner->count);
    inner->count = 0;
}

static void flush(struct writer *writer, int mode)
{
    unsigned char chunk[FLUSH_SIZE];
    writer->gzip.next_in = writer->out.items;
    writer->gzip.avail_in = writer->out.count;
    do {
        writer->gzip.next_out = chunk;
        writer->gzip.avail_out = sizeof(chunk);
        deflate(&writer->gzip, mode);
        fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->stream);
    } while (writer->gzip.avail_out == 0);
    writer->out.count = 0;
}

static void end_entry(struct writer *writer, unsigned field)
{
    put_message(&writer->out, field, &writer->entry);
    if (writer->out.count >= FLUSH_SIZE)
        flush(writer, Z_NO_FLUSH);
}

static uint32_t string_id(struct writer *writer, const char *text)
{
    text = intern(text);
    uint32_t *id = id_map_slot(&writer->string_ids, (uintptr_t)text);
    if (*id == NONE) {
        *id = writer->string_count++;
        put_bytes(&writer->out, PPROF_STRING, text, strlen(text));
    }
    return *id;
}

static void write_value_type(struct writer *writer, unsigned field, const char *name,
                             enum unit unit)
{
    put_number(&writer->entry, VALUE_TYPE_NAME, string_id(writer, name));
    put_number(&writer->entry, VALUE_TYPE_UNIT, string_id(writer, unit_name(unit)));
    end_entry(writer, field);
}

static void write_header(struct writer *writer, struct measure shown)
{
    const struct profile *profile = writer->profile;
    string_id(writer, "");
    for (size_t i = 0; i < profile->metrics.count; i++)
        write_value_type(writer, PPROF_SAMPLE_TYPE, profile->metrics.items[i].name,
                         profile->metrics.items[i].unit);
    if (profile->kind == PROFILE_CPU)
        write_value_type(writer, PPROF_PERIOD_TYPE, "cpu", UNIT_NANOSECONDS);
    else if (profile->kind == PROFILE_HEAP)
        write_value_type(writer, PPROF_PERIOD_TYPE, "space", UNIT_BYTES);
    double period = profile->period;
    for (size_t i = 0; i < profile->sources.count; i++)
        period = fmax(period, profile->sources.items[i].sampling_gap);
    put_number(&writer->out, PPROF_PERIOD, whole_number(period, &(double){0}));
    put_number(&writer->out, PPROF_TIME, profile->time);
    put_number(&writer->out, PPROF_DURATION, profile->duration);
    put_number(&writer->out, PPROF_DEFAULT_SAMPLE_TYPE, string_id(writer, shown.metric->name));
    struct sentences notes = {0};
    quality_describe(shown, &notes);
    for (size_t i = 0; i < notes.count; i++)
        put_number(&writer->out, PPROF_COMMENT, string_id(writer, notes.items[i]));
    free(notes.items);
}

/* A binary gets the same range in every file, since scrapers match stacks by their addresses. */
static uint64_t choose_start(struct id_map *taken, const struct module *module)
{
    const char *name = module->build_id[0] ? module->build_id : module->path;
    uint64_t range = XXH3_64bits(name, strlen(name)) % MODULE_RANGES + 1;
    while (id_map_get(taken, range) != NONE)
        range++;
    *id_map_slot(taken, range) = 0;
    return range << MODULE_BITS;
}

static void write_mappings(struct writer *writer)
{
    struct id_map taken = {0};
    for (uint64_t id = 1; id <= writer->profile->modules.count; id++) {
        const struct module *module = &writer->profile->modules.items[id - 1];
        uint64_t start = writer->module_start[id - 1] = choose_start(&taken, module);
        put_number(&writer->entry, MAPPING_ID, id);
        put_number(&writer->entry, MAPPING_START, start);
        put_number(&writer->entry, MAPPING_LIMIT, start + (UINT64_C(1) << MODULE_BITS) - 1);
        put_number(&writer->entry, MAPPING_PATH, string_id(writer, module->path));
        put_number(&writer->entry, MAPPING_BUILD_ID, string_id(writer, module->build_id));
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            put_number(&writer->entry, field, 1);
        end_entry(writer, PPROF_MAPPING);
    }
    id_map_free(&taken);
}

static void write_functions(struct writer *writer)
{
    for (size_t i = 0; i < writer->profile->functions.count; i++) {
        const struct function *function = &writer->profile->functions.items[i];
        put_number(&writer->entry, FUNCTION_ID, i + 1);
        put_number(&writer->entry, FUNCTION_NAME, string_id(writer, function->name));
        put_number(&writer->entry, FUNCTION_FILE, string_id(writer, function->file));
        put_number(&writer->entry, FUNCTION_LINE, function->line);
        end_entry(writer, PPROF_FUNCTION);
    }
}

static void write_location(struct writer *writer, uint32_t innermost)
{
    const struct profile *profile = writer->profile;
    const struct frame *frame = node_frame(profile, innermost);
    uint64_t mapping = frame->module == NONE ? 0 : (uint64_t)frame->module + 1;
    put_number(&writer->entry, LOCATION_ID, writer->location[innermost]);
    put_number(&writer->entry, LOCATION_MAPPING, mapping);
    put_number(&writer->entry, LOCATION_ADDRESS,
               frame->address ? (mapping ? writer->module_start[frame->module] : 0) + frame->address
                              : 0);
    for (uint32_t node = innermost; node != writer->caller[innermost];
         node = profile->nodes.items[node].parent) {
        put_number(&writer->inner, LINE_FUNCTION, node_frame(profile, node)->function + 1);
        put_number(&writer->inner, LINE_NUMBER, node_frame(profile, node)->line);
        put_message(&writer->entry, LOCATION_LINE, &writer->inner);
    }
    end_entry(writer, PPROF_LOCATION);
}

/* A location is a frame together with those that it is inlined into. */
static void write_locations(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    struct id_map ids = {0};
    uint32_t count = 0;
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct node *node = &profile->nodes.items[i];
        bool continues = node_frame(profile, i)->inlined && node->parent != NONE;
        writer->caller[i] = continues ? writer->caller[node->parent] : node->parent;
        uint32_t *id =
            id_map_slot(&ids, id_pair(continues ? writer->location[node->parent] : 0, node->frame));
        bool is_new = *id == NONE;
        writer->location[i] = *id = is_new ? ++count : *id;
        if (is_new)
            write_location(writer, i);
    }
    id_map_free(&ids);
}

static void put_label(struct writer *writer, const char *key, uint64_t number, const char *unit)
{
    if (number == 0)
        return;
    put_number(&writer->inner, LABEL_KEY, string_id(writer, key));
    put_number(&writer->inner, LABEL_NUMBER, number);
    put_number(&writer->inner, LABEL_UNIT, string_id(writer, unit));
    put_message(&writer->entry, SAMPLE_LABEL, &writer->inner);
}

static void put_wait_labels(struct writer *writer, const struct sample *sample)
{
    put_number(&writer->inner, LABEL_KEY, string_id(writer, "reason"));
    put_number(&writer->inner, LABEL_TEXT,
               string_id(writer, wait_reason_name(sample->wait.reason)));
    put_message(&writer->entry, SAMPLE_LABEL, &writer->inner);
    put_label(writer, "lock", sample->wait.lock, "");
}

static void write_samples(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    double carries[METRICS_MAX] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        bool is_empty = true;
        for (size_t k = 0; k < profile->metrics.count; k++) {
            int64_t value =
                whole_number(profile->metrics.items[k].values[i] / profile->per, &carries[k]);
            put_varint(&writer->inner, value);
            is_empty &= value == 0;
        }
        if (is_empty) {
            writer->inner.count = 0;
            continue;
        }
        put_message(&writer->entry, SAMPLE_VALUE, &writer->inner);
        for (uint32_t node = sample->node; node != NONE; node = writer->caller[node])
            put_varint(&writer->inner, writer->location[node]);
        put_message(&writer->entry, SAMPLE_LOCATION, &writer->inner);
        put_label(writer, "size", sample_size_class(profile, sample), "bytes");
        put_label(writer, "thread", sample->thread, "");
        if (profile->kind == PROFILE_WALL)
            put_wait_labels(writer, sample);
        end_entry(writer, PPROF_SAMPLE);
    }
}

void write_pprof(FILE *stream, const struct export_content *content)
{
    struct measure shown = content->measure;
    enum { GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };
    const struct profile *profile = shown.profile;
    struct writer writer = {
        profile, stream, .module_start = xcalloc(profile->modules.count, sizeof(uint64_t)),
        .location = id_array(profile->nodes.count), .caller = id_array(profile->nodes.count)};
    deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    write_header(&writer, shown);
    write_mappings(&writer);
    write_functions(&writer);
    write_locations(&writer);
    write_samples(&writer);
    flush(&writer, Z_FINISH);
    deflateEnd(&writer.gzip);
    free(writer.out.items);
    free(writer.entry.items);
    free(writer.inner.items);
    free(writer.module_start);
    free(writer.location);
    free(writer.caller);
    id_map_free(&writer.string_ids);
}
