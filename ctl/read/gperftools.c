/* gperftools' CPU profiles: machine words, then the text of /proc/PID/maps.
 *
 *     0, 3, 0, PERIOD_IN_MICROSECONDS, 0     the header
 *     COUNT, DEPTH, ADDRESS...               a record, innermost address first
 *     0, 1, 0                                the trailer
 *
 * The agent's counts measure time, and it adds lines with the samples that each record rests on.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/lines.h"
#include "base/text.h"
#include "layout.h"
#include "model/stack.h"
#include "read/memory_map.h"

enum { HEADER_WORDS = 5, TRAILER_WORDS = 3, DEEPEST_STACK = 254 };

struct words {
    const unsigned char *data;
    size_t count, width;
    bool big_endian;
};

struct cpu_file {
    struct reader *reader;
    struct words words;
    size_t trailer;
    struct memory_map map;
    uint64_t signal_frame;        /* or 0 */
    VECTOR(double) sample_counts; /* by record, or empty */
    struct stack_builder stack;
};

static uint64_t word(const struct words *words, size_t position)
{
    const unsigned char *bytes = words->data + position * words->width;
    uint64_t value = 0;
    for (size_t i = 0; i < words->width; i++)
        value = value << 8 | bytes[words->big_endian ? i : words->width - 1 - i];
    return value;
}

static bool find_layout(const char *data, size_t size, struct words *words)
{
    for (int layout = 0; layout < 4; layout++) {
        size_t width = layout < 2 ? 8 : 4;
        *words = (struct words){(const unsigned char *)data, size / width, width, layout % 2};
        if (words->count >= 3 && word(words, 0) == 0 && word(words, 1) == 3 && word(words, 2) == 0)
            return true;
    }
    return false;
}

static bool matches_bytes(const char *data, size_t size)
{
    struct words words;
    return find_layout(data, size, &words);
}

static size_t next_record(const struct words *words, size_t record)
{
    return record + 2 + word(words, record + 1);
}

static int find_trailer(struct cpu_file *file)
{
    const struct words *words = &file->words;
    for (size_t at = HEADER_WORDS;; at = next_record(words, at)) {
        if (at + TRAILER_WORDS > words->count)
            return reader_fail_at(file->reader, file->reader->size,
                                  "the profile is cut off: it has no trailer");
        uint64_t depth = word(words, at + 1);
        if (depth > words->count - at - 2)
            return reader_fail_at(file->reader, at * words->width,
                                  "a stack of %" PRIu64 " frames runs past the end: the profile "
                                  "is cut off or damaged",
                                  depth);
        if (word(words, at) == 0 && depth == 1 && word(words, at + 2) == 0) {
            file->trailer = at;
            return 0;
        }
    }
}

/* The index has build IDs, and the libraries that were unloaded before the dump. */
static void read_indexed_modules(struct cpu_file *file)
{
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(reader_source(file->reader)->details, "modules"), i,
                        entry) {
        struct mapped_range range = {json_integer_value(json_object_get(entry, "start")),
                                     json_integer_value(json_object_get(entry, "end")),
                                     json_integer_value(json_object_get(entry, "offset")), NONE};
        struct module module = {json_string_value(json_object_get(entry, "path")),
                                json_string_value(json_object_get(entry, "build_id")),
                                .linked = false};
        memory_map_add(&file->map, range, module);
    }
}

static void read_sample_counts(struct cpu_file *file, char *numbers)
{
    for (char *end;; numbers = end) {
        uint64_t count = strtoull(numbers, &end, 10);
        if (end == numbers)
            return;
        VECTOR_PUSH(file->sample_counts, (double)count);
    }
}

static void read_maps(struct cpu_file *file)
{
    size_t start = (file->trailer + TRAILER_WORDS) * file->words.width;
    size_t size = file->reader->size - start;
    struct lines lines = lines_of(file->reader->name, file->reader->data + start, &size);
    memory_map_read(&file->map, lines);
    while (lines_next(&lines)) {
        AUTO_FREE char *line = xstrndup(lines.line, lines.line_end - lines.line);
        if (starts_with(line, RECORDING_CPU_SAMPLES_LINE))
            read_sample_counts(file, line + strlen(RECORDING_CPU_SAMPLES_LINE));
    }
}

/* Old versions left libpthread's signal trampoline in as the second frame of every stack. */
static uint64_t find_signal_frame(struct cpu_file *file)
{
    const struct words *words = &file->words;
    if (file->trailer == HEADER_WORDS || word(words, HEADER_WORDS + 1) < 2)
        return 0;
    uint64_t second = word(words, HEADER_WORDS + 3);
    for (size_t at = HEADER_WORDS; at < file->trailer; at = next_record(words, at))
        if (word(words, at + 1) >= 2 && word(words, at + 3) != second)
            return 0;
    const struct profile *profile = file->reader->profile;
    uint32_t frame = memory_map_frame(&file->map, second - 1);
    uint32_t module = profile->frames.items[frame].module;
    return module != NONE && strstr(profile->modules.items[module].path, "/libpthread") ? second
                                                                                        : 0;
}

static uint32_t read_stack(struct cpu_file *file, size_t record)
{
    const struct words *words = &file->words;
    size_t first = record + 2, end = next_record(words, record);
    for (size_t at = first; at < end; at++) {
        uint64_t address = word(words, at);
        bool is_handlers = at - first <= 2 && at > first &&
                           (address == file->signal_frame ||
                            (address == word(words, first) && file->stack.frames.count == 1));
        /* All but the first are return addresses, and may lie on the line after the call. */
        if (!is_handlers)
            VECTOR_PUSH(file->stack.frames,
                        memory_map_frame(&file->map, at == first ? address : address - 1));
    }
    return stack_finish(&file->stack, file->reader->profile);
}

static int read_records(struct cpu_file *file)
{
    struct reader *reader = file->reader;
    struct profile *profile = reader->profile;
    uint32_t cpu = reader_metric(reader, "cpu", UNIT_NANOSECONDS);
    uint32_t samples = cpu == NONE ? NONE : reader_metric(reader, "samples", UNIT_COUNT);
    if (samples == NONE)
        return -1;
    double period = 1000 * (double)word(&file->words, 3);

    /* The index says how many of the records, in order, belong to each thread. */
    json_t *threads = json_object_get(reader_source(reader)->details, "threads"), *thread = NULL;
    size_t next_thread = 0, record = 0;
    json_int_t records_left = 0;
    for (size_t at = HEADER_WORDS; at < file->trailer; at = next_record(&file->words, at)) {
        while (records_left <= 0 && (thread = json_array_get(threads, next_thread++)))
            records_left = json_integer_value(json_object_get(thread, "records"));
        records_left -= records_left > 0;
        uint32_t tid = json_integer_value(json_object_get(thread, "tid"));
        double count = (double)word(&file->words, at);
        uint32_t sample = reader_add_sample(reader, read_stack(file, at), tid);
        profile->metrics.items[samples].values[sample] =
            record < file->sample_counts.count ? file->sample_counts.items[record++] : count;
        profile->metrics.items[cpu].values[sample] = count * period;
        if (!reader_source(reader)->details && word(&file->words, at + 1) >= DEEPEST_STACK)
            reader_count_dropped(reader, "outer frames of samples too deep to record", count);
    }
    return 0;
}

static int read_gperftools(struct reader *reader)
{
    struct cpu_file file = {.reader = reader, .map.profile = reader->profile};
    if (!find_layout(reader->data, reader->size, &file.words))
        return reader_fail_at(reader, 0, "this is not a gperftools CPU profile");
    if (find_trailer(&file) < 0)
        return -1;
    reader->profile->kind = PROFILE_CPU;
    reader_source(reader)->sampled_in_time = true;
    read_indexed_modules(&file);
    read_maps(&file);
    file.signal_frame = find_signal_frame(&file);
    int result = read_records(&file);
    memory_map_free(&file.map);
    free(file.sample_counts.items);
    stack_builder_free(&file.stack);
    return result;
}

const struct input_format gperftools_format = {"gperftools CPU", .matches_bytes = matches_bytes,
                                               .read = read_gperftools};
