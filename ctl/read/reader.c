#include "read/reader.h"

#include <string.h>
#include <sys/mman.h>

#include "base/progress.h"

void reader_set_process(struct reader *reader, int pid, const char *thread_name)
{
    struct profile *profile = reader->profile;
    if (reader_source(reader)->process[0])
        return; /* the recording's index has said it */
    bool is_first = reader->process_ids.count == 0;
    uint32_t *id = id_map_slot(&reader->process_ids,
                               (uintptr_t)intern_format("%d %s", pid, intern(thread_name)));
    if (*id == NONE && !is_first) {
        struct source source = *reader_source(reader);
        source.details = NULL;
        source.dropped.count = 0;
        VECTOR_PUSH(profile->sources, source);
        profile->interleaved = true;
    }
    reader->source = *id = *id == NONE ? profile->sources.count - 1 : *id;
    reader_source(reader)->pid = pid;
    reader_source(reader)->thread_name = thread_name;
}

uint32_t reader_metric(struct reader *reader, const char *name, enum unit unit)
{
    struct profile *profile = reader->profile;
    if (profile->metrics.count == METRICS_MAX && !profile_find_metric(profile, name)) {
        fail("%s: has more than %d metrics", reader->name, METRICS_MAX);
        return NONE;
    }
    size_t count = profile->metrics.count;
    uint32_t metric = profile_metric(profile, name, unit);
    const struct metric_type *type = metric == count ? metric_type_find(name) : NULL;
    if (type && type->profiler == profile->kind) {
        profile->metrics.items[metric].kind = type->kind;
        /* A file with Go's names says itself which metric is the default. */
        if (strcmp(type->name, name) == 0)
            profile->metrics.items[metric].display = type->display;
    }
    reader->metrics |= UINT64_C(1) << metric % METRICS_MAX;
    return metric;
}

void reader_count_dropped(struct reader *reader, const char *reason, double count)
{
    reader_source(reader)->dropped.reason = reason;
    reader_source(reader)->dropped.count += count;
}

void reader_advance(struct reader *reader, const char *at)
{
    enum { STEP = 1 << 20 }; /* a multiple of any page size */
    size_t done = at - reader->data;
    if (done < reader->released + 2 * STEP)
        return;
    progress_update("parsing", done, reader->size);
    char *from = reader->data + reader->released;
    from += -(uintptr_t)from % STEP;
    size_t size = (size_t)(at - from) / STEP * STEP;
    madvise(from, size, MADV_DONTNEED);
    reader->released = from + size - reader->data;
}

uint32_t reader_add_sample(struct reader *reader, uint32_t node, uint32_t thread)
{
    return profile_add_sample(reader->profile,
                              (struct sample){node, reader->source, thread, .routine = NONE});
}

int reader_fail_at(const struct reader *reader, size_t offset, const char *format, ...)
{
    const char *cause = INTERN_ARGUMENTS(format);
    return fail("%s: offset %zu: %s", reader->name, offset, cause);
}
