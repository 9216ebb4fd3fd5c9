#include "read/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/lines.h"

bool id_filter_admits(struct id_filter *filter, uint32_t id, const char *name)
{
    bool admitted = !filter->active;
    for (size_t i = 0; i < filter->ids.count; i++)
        admitted |= filter->ids.items[i] == id;
    for (size_t i = 0; i < filter->names.count; i++)
        admitted |= filter->names.items[i] == name;
    filter->matched |= admitted;
    return admitted;
}

void id_filter_free(struct id_filter *filter)
{
    free(filter->ids.items);
    free(filter->names.items);
}

bool reader_admits_thread(struct reader *reader, uint32_t thread, const char *name)
{
    if (id_filter_admits(&reader->threads, thread, name))
        return true;
    if (thread == 0 && !name)
        profile_count_dropped(reader->profile, "stacks whose thread is not known", 1);
    return false;
}

uint32_t reader_metric(struct reader *reader, const char *name, enum unit unit)
{
    struct profile *profile = reader->profile;
    if (profile->metrics.count < METRICS_MAX || profile_find_metric(profile, name))
        return profile_metric(profile, name, unit);
    fail("%s: has more than %d metrics", reader->name, METRICS_MAX);
    return NONE;
}

uint32_t reader_add_sample(struct reader *reader, uint32_t node, uint32_t thread)
{
    return profile_add_sample(reader->profile,
                              (struct sample){node, reader->source, thread, .routine = NONE});
}

int reader_fail_at(const struct reader *reader, size_t offset, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *cause = intern_vformat(format, arguments);
    va_end(arguments);
    return fail("%s: offset %zu: %s", reader->name, offset, cause);
}

/* A text format shows in the first line that is no comment. */
static int read_text(struct reader *reader)
{
    struct lines lines = lines_of(reader->name, reader->data, &reader->size);
    if (!lines_next(&lines))
        return fail("%s: holds no profile: it is empty", reader->name);
    if (looks_like_callgrind(lines.line, lines.line_end))
        return read_callgrind(reader);
    if (looks_like_perf_script(lines))
        return read_perf_script(reader);
    if (looks_like_folded(lines.line, lines.line_end))
        return read_folded(reader);
    return lines_fail(&lines, "this starts none of the formats that profctl reads: callgrind, "
                              "gperftools CPU, pprof, folded stacks or \"perf script\" text");
}

int read_profile(struct reader *reader)
{
    const char *data = reader->data;
    if (looks_like_gperftools(data, reader->size))
        return read_gperftools(reader);

    if (strncmp(data, "PERFILE2", 8) == 0)
        return fail("%s: this is perf's own format; give profctl the output of \"perf script\"",
                    reader->name);
    if (strncmp(data, "\xff\xfe", 2) == 0 || strncmp(data, "\xfe\xff", 2) == 0)
        return fail("%s: this is UTF-16 text; convert it with \"iconv -f UTF-16 -t UTF-8\"",
                    reader->name);
    if (looks_like_pprof(data, reader->size))
        return read_pprof(reader);
    const char *zero = memchr(data, '\0', reader->size);
    if (zero)
        return reader_fail_at(reader, zero - data,
                              "binary data, but neither a gperftools nor a pprof profile");
    return read_text(reader);
}
