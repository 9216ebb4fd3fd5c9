/* The table of input formats. */
#include <string.h>

#include "read/reader.h"

/* Each name stands for a struct input_format NAME_format. The first that matches reads the file.
 * Binary formats are tried before text formats. */
#define FORMATS(X) \
    X(callgrind) X(gperftools) X(pprof) X(heap_text) X(heaptrack) X(perf_script) X(folded)

#define DECLARE(name) extern const struct input_format name##_format;
FORMATS(DECLARE)

#define ADDRESS(name) &name##_format,
static const struct input_format *const formats[] = {FORMATS(ADDRESS)};

#define UTF_16 "UTF-16 text; convert it with \"iconv -f UTF-16 -t UTF-8\""

/* Files that profctl knows by how they, or their first line, begin, and cannot read. */
static const struct {
    const char *start, *what;
} refused[] = {
    {"PERFILE2", "perf.data; name the unpacked file, or pipe in the output of \"perf script\""},
    {"\xff\xfe", UTF_16},
    {"\xfe\xff", UTF_16},
    {"\177ELF", "a program or a core dump, and no profile; record one with \"profctl run\""},
    {"\3757zXZ", "compressed with xz; unpack it first"},
    {"BZh91AY", "compressed with bzip2; unpack it first"},
    {"PK\3\4", "a zip archive; unpack it first"},
    {"gmon\1", "gprof's gmon.out, which holds no stacks"},
    {"FLR", "a Java Flight Recorder file; convert it to folded stacks or pprof"},
    {"memray", "a memray capture; \"memray transform\" converts it"},
    {"goroutine profile: ", GO_TEXT_PROFILE},
    {"threadcreate profile: ", GO_TEXT_PROFILE},
    {"--- contention:", GO_TEXT_PROFILE},
    {"--- mutex:", GO_TEXT_PROFILE},
    {"goroutine 1 [", "a dump of Go's stacks, and no profile"},
    {"# tracer: ", "an ftrace log, and no profile"},
    {"{\"type\":\"recording\"", "a recording's index; name the folder that holds it"},
    {"{\"", "JSON, such as a trace or a file of speedscope's; profctl reads none"},
    {"[{", "JSON, such as a trace or a file of speedscope's; profctl reads none"},
    {"<?xml", "an SVG or XML file, and no profile"},
    {"<!DOCTYPE", "a web page, and no profile"},
    {"<!doctype", "a web page, and no profile"},
};

static int check_refused(const struct reader *reader, const char *at)
{
    const char *end = reader->data + reader->size;
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        const char *rest = span_after(at, end, refused[i].start);
        /* A signature of letters alone ends in a NUL, which no function's name has. */
        bool is_word = rest && strspn(refused[i].start, "FLRmeray") == (size_t)(rest - at);
        if (rest && (!is_word || !rest[0]))
            return fail("%s: this is %s", reader->name, refused[i].what);
    }
    return 0;
}

static const struct input_format *find_text_format(struct reader *reader)
{
    struct lines lines = lines_of(reader->name, reader->data, &reader->size);
    while (lines_next_or_comment(&lines)) {
        if (check_refused(reader, lines.line) < 0)
            return NULL;
        /* A line may begin with "#" and still be a sample of a thread named "#worker". */
        bool may_be_comment = lines.line[0] == '#';
        if (may_be_comment && (lines.line + 1 == lines.line_end || is_blank(lines.line[1])))
            continue;
        const char *names = "";
        for (size_t i = 0; i < COUNT_OF(formats); i++) {
            if (formats[i]->matches_lines && formats[i]->matches_lines(lines))
                return formats[i];
            names = intern_format("%s%s%s", names, i ? ", " : "", formats[i]->name);
        }
        if (!may_be_comment) {
            lines_fail(&lines, "this starts none of the formats that profctl reads: %s", names);
            return NULL;
        }
    }
    fail("%s: holds no profile: it is empty", reader->name);
    return NULL;
}

/* Returns NULL after a message. */
static const struct input_format *find_format(struct reader *reader)
{
    if (check_refused(reader, reader->data) < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->matches_bytes && formats[i]->matches_bytes(reader->data, reader->size))
            return formats[i];
    const char *zero = memchr(reader->data, '\0', reader->size);
    if (!zero)
        return find_text_format(reader);
    reader_fail_at(reader, zero - reader->data,
                   "binary data, but neither a gperftools nor a pprof profile");
    return NULL;
}

int read_profile(struct reader *reader, struct source source)
{
    struct profile *profile = reader->profile;
    const struct input_format *format = find_format(reader);
    if (!format)
        return -1;
    if (profile->sources.count > 0 && format->is_graph != (profile->kind == PROFILE_CALLGRIND))
        return fail("%s: is not of the format that the recording's index says", reader->name);
    uint32_t first = reader->source = profile->sources.count;
    reader->metrics = reader->released = 0;
    source.process = intern(source.process);
    source.label = intern(source.label);
    VECTOR_PUSH(profile->sources, source);
    int result = format->read(reader);
    for (size_t i = first; i < profile->sources.count; i++)
        profile->sources.items[i].metrics = reader->metrics;
    id_map_free(&reader->process_ids);
    return result;
}

void read_empty_heap(struct reader *reader, struct source source)
{
    static const char *const names[] = {"allocs",      "bytes", "temporary", "live",
                                        "live-blocks", "peak",  "regrown",   "regrown-from",
                                        "regrown-to",  "mapped"};
    reader->profile->kind = PROFILE_HEAP;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        reader_metric(reader, names[i], metric_type_find(names[i])->unit);
    source.metrics = reader->metrics;
    VECTOR_PUSH(reader->profile->sources, source);
}
