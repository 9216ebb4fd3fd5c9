/* The timeline as Chrome's trace events, for Perfetto. */
#include <math.h>

#include "write/export.h"

/* No process has this ID: it is the kernel's limit. */
enum { PHASES_PID = 1 << 22, STATE_COUNT = 3 };

static const char *const states[STATE_COUNT] = {"running", "waiting", "blocked"};

struct trace {
    FILE *stream;
    int64_t origin;
    bool begun;
};

struct interval {
    int64_t from, to; /* since the epoch */
};

static void emit(struct trace *trace, json_t *event)
{
    fputs(trace->begun ? ",\n" : "\n", trace->stream);
    json_dumpf(event, trace->stream, JSON_COMPACT);
    json_decref(event);
    trace->begun = true;
}

static json_int_t microseconds(const struct trace *trace, int64_t time)
{
    return time > trace->origin ? (time - trace->origin) / 1000 : 0;
}

static void emit_name(struct trace *trace, const char *kind, int pid, int tid, const char *name)
{
    emit(trace, json_pack("{ss ss si si s{ss}}", "ph", "M", "name", kind, "pid", pid, "tid", tid,
                          "args", "name", name));
}

static void emit_slice(struct trace *trace, int pid, int tid, const char *name,
                       struct interval interval, json_t *arguments)
{
    json_int_t start = microseconds(trace, interval.from);
    emit(trace,
         json_pack("{ss ss si si sI sI so*}", "ph", "X", "name", name, "pid", pid, "tid", tid, "ts",
                   start, "dur", microseconds(trace, interval.to) - start, "args", arguments));
}

/* The part of a bucket that lies in [start, end] of its span. */
static struct interval bucket_interval(const struct timeline *timeline, int64_t bucket,
                                       int64_t start, int64_t end)
{
    int64_t from = bucket * timeline->bucket;
    int64_t to = from + timeline->bucket;
    return (struct interval){timeline->start + (from > start ? from : start),
                             timeline->start + (to < end ? to : end)};
}

/* Buckets in a row with the same prevailing state are one slice, which lists the time in each. */
struct run {
    size_t state;
    struct interval interval;
    double times[STATE_COUNT];
};

static struct run read_bucket(const json_t *thread, int64_t bucket, struct interval interval)
{
    struct run run = {.interval = interval};
    run.times[0] = timeline_value(thread, "running", bucket);
    run.times[1] = timeline_value(thread, "waiting", bucket);
    run.times[2] = fmax(0, timeline_value(thread, "alive", bucket) - run.times[0] - run.times[1]);
    for (size_t i = 1; i < STATE_COUNT; i++)
        if (run.times[i] > run.times[run.state])
            run.state = i;
    return run;
}

static void emit_run(struct trace *trace, int pid, int tid, const struct run *run)
{
    if (run->interval.to <= run->interval.from)
        return;
    json_t *arguments = json_object();
    for (size_t i = 0; i < STATE_COUNT; i++)
        json_object_set_new(arguments, intern_format("%s_us", states[i]),
                            json_real(round(run->times[i] / 1000)));
    emit_slice(trace, pid, tid, states[run->state], run->interval, arguments);
}

static void emit_thread(struct trace *trace, const struct timeline *timeline, const json_t *thread)
{
    int pid = timeline->process->pid;
    int tid = (int)details_integer(thread, "tid");
    if (tid == 0)
        tid = (int)((unsigned)pid + PHASES_PID);
    int64_t start = details_integer(thread, "start");
    int64_t end = details_integer(thread, "end");
    if (end > timeline->duration)
        end = timeline->duration;
    emit_name(trace, "thread_name", pid, tid, timeline_thread_name(timeline, thread));
    struct run run = {0};
    for (int64_t bucket = start / timeline->bucket; bucket * timeline->bucket < end; bucket++) {
        struct run next =
            read_bucket(thread, bucket, bucket_interval(timeline, bucket, start, end));
        if (next.times[next.state] == 0)
            continue;
        if (next.state != run.state || next.interval.from != run.interval.to) {
            emit_run(trace, pid, tid, &run);
            run = next;
            continue;
        }
        run.interval.to = next.interval.to;
        for (size_t i = 0; i < STATE_COUNT; i++)
            run.times[i] += next.times[i];
    }
    emit_run(trace, pid, tid, &run);
}

static void emit_counters(struct trace *trace, const struct timeline *timeline)
{
    static const struct {
        const char *series, *name, *unit;
        bool rate;
    } counters[] = {
        {"resident", "resident memory", "bytes", false},
        {"live", "live heap", "bytes", false},
        {"allocs", "allocations", "per second", true},
        {"bytes", "allocated bytes", "per second", true},
    };
    const json_t *document = timeline->document;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (!json_object_get(json_object_get(document, "series"), counters[i].series))
            continue;
        for (int64_t bucket = 0; bucket * timeline->bucket < timeline->duration; bucket++) {
            struct interval interval = bucket_interval(timeline, bucket, 0, timeline->duration);
            double value = timeline_value(document, counters[i].series, bucket);
            if (counters[i].rate)
                value *= 1e9 / (double)(interval.to - interval.from);
            emit(trace, json_pack("{ss ss si sI s{sf}}", "ph", "C", "name", counters[i].name, "pid",
                                  timeline->process->pid, "ts", microseconds(trace, interval.from),
                                  "args", counters[i].unit, round(value)));
        }
    }
}

static void emit_timeline(struct trace *trace, const struct timeline *timeline)
{
    int pid = timeline->process->pid;
    const json_t *threads = json_object_get(timeline->document, "threads");
    const json_t *marks = json_object_get(timeline->document, "marks");
    emit_name(trace, "process_name", pid, pid, timeline->process->name);
    for (size_t i = 0; i < json_array_size(threads); i++)
        emit_thread(trace, timeline, json_array_get(threads, i));
    emit_counters(trace, timeline);
    for (size_t i = 0; i < json_array_size(marks); i++) {
        const json_t *mark = json_array_get(marks, i);
        json_int_t time = microseconds(trace, timeline->start + details_integer(mark, "time"));
        emit(trace, json_pack("{ss ss ss si si sI}", "ph", "i", "s", "p", "name",
                              details_text(mark, "label"), "pid", pid, "tid", pid, "ts", time));
    }
}

void write_trace(FILE *stream, const struct export_content *content)
{
    const struct view *view = content->view;
    const struct timelines *timelines = content->timelines;
    struct trace trace = {.stream = stream, .origin = timelines_origin(view)};
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", stream);
    emit_name(&trace, "process_name", PHASES_PID, PHASES_PID, "profctl");
    emit_name(&trace, "thread_name", PHASES_PID, PHASES_PID, "phases");
    /* Processes end a phase one after another, but slices on one track must not overlap. */
    int64_t previous_end = 0;
    for (size_t i = 0; i < view->recording->phases.count; i++) {
        const struct recorded_phase *phase = &view->recording->phases.items[i];
        struct interval interval = {phase->start > previous_end ? phase->start : previous_end,
                                    phase->end};
        if (!view->selected_phases[i] || interval.to < interval.from)
            continue;
        emit_slice(&trace, PHASES_PID, PHASES_PID, phase->label, interval, NULL);
        previous_end = phase->end;
    }
    for (size_t i = 0; i < timelines->count; i++)
        emit_timeline(&trace, &timelines->items[i]);
    fputs("\n]}\n", stream);
}
