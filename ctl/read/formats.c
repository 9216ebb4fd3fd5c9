/* The table of input formats. */
#include <string.h>

#include "read/reader.h"

extern const struct input_format callgrind_format, folded_format, gperftools_format,
    perf_script_format, pprof_format;

/* The first that matches reads the file. Binary formats are tried before text formats. */
static const struct input_format *const formats[] = {
    &callgrind_format, &gperftools_format, &pprof_format, &perf_script_format, &folded_format,
};

/* Files that profctl recognises by their first bytes, and cannot read. */
static const struct {
    const char *magic, *advice;
} refused[] = {
    {"PERFILE2", "this is perf's own format; give profctl the output of \"perf script\""},
    {"\xff\xfe", "this is UTF-16 text; convert it with \"iconv -f UTF-16 -t UTF-8\""},
    {"\xfe\xff", "this is UTF-16 text; convert it with \"iconv -f UTF-16 -t UTF-8\""},
};

static int read_text(struct reader *reader)
{
    struct lines lines = lines_of(reader->name, reader->data, &reader->size);
    if (!lines_next(&lines))
        return fail("%s: holds no profile: it is empty", reader->name);
    const char *names = "";
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (formats[i]->matches_lines && formats[i]->matches_lines(lines))
            return formats[i]->read(reader);
        names = intern_format("%s%s%s", names, i ? ", " : "", formats[i]->name);
    }
    return lines_fail(&lines, "this starts none of the formats that profctl reads: %s", names);
}

static int read_any(struct reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (span_after(reader->data, reader->data + reader->size, refused[i].magic))
            return fail("%s: %s", reader->name, refused[i].advice);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->matches_bytes && formats[i]->matches_bytes(reader->data, reader->size))
            return formats[i]->read(reader);
    const char *zero = memchr(reader->data, '\0', reader->size);
    if (zero)
        return reader_fail_at(reader, zero - reader->data,
                              "binary data, but neither a gperftools nor a pprof profile");
    return read_text(reader);
}

int read_profile(struct reader *reader, struct source source)
{
    struct profile *profile = reader->profile;
    uint32_t first = reader->source = profile->sources.count;
    reader->metrics = 0;
    source.process = intern(source.process);
    source.label = intern(source.label);
    VECTOR_PUSH(profile->sources, source);
    int result = read_any(reader);
    for (size_t i = first; i < profile->sources.count; i++)
        profile->sources.items[i].metrics = reader->metrics;
    id_map_free(&reader->process_ids);
    return result;
}
