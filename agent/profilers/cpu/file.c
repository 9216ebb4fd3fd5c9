#include "profilers/cpu/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "os/modules.h"
#include "util/clock.h"
#include "util/compiler.h"

enum {
    MICROSECOND = 1000,
    /* Samples may fall this far short of the kernel's count by chance. */
    SHORTFALL_PERCENT = 20,
    SHORTFALL_PERIODS = 10,
    SHORTFALL_PERIODS_PER_THREAD = 3,
    NOTE_PERIODS = 10,
};

/* Never called. Its address stands for the CPU time in which no sample could be taken. It is
 * exported so that it keeps its name in a stripped agent. */
EXPORT void profctl_unsampled_time(void);
EXPORT void profctl_unsampled_time(void)
{
    __asm__ volatile("nop; nop; nop; nop");
}

/* How the span's CPU time is divided. */
struct budget {
    uint64_t unit;      /* the sampled time that makes one count */
    uint64_t sampled;   /* counts */
    uint64_t unsampled; /* counts */
    uint64_t period;    /* microseconds for each count */
    uint64_t overhead;  /* nanoseconds */
};

static uint64_t divide(uint64_t dividend, uint64_t divisor)
{
    return (dividend + divisor / 2) / divisor;
}

static uint64_t less(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

static uint64_t count_samples(const struct samples *samples, uint64_t unit)
{
    uint64_t count = 0;
    for (size_t i = 0; i < samples->thread_count; i++)
        for (const struct sample_record *record = samples_at(samples, samples->threads[i].first);
             record; record = samples_at(samples, record->next))
            count += divide(record->time, unit);
    return count;
}

/* A small shortfall of samples is spread over them all. A large one means that some thread took
 * none, and charging its time to the other threads' stacks would mislead. */
static struct budget make_budget(const struct samples *samples, const struct tally *spent,
                                 uint64_t unit)
{
    struct budget budget = {.unit = unit, .sampled = count_samples(samples, unit)};
    uint64_t measured_overhead = spent->usage.control_thread + spent->handler_time;
    uint64_t time = less(spent->usage.process, measured_overhead);
    uint64_t in_hooks = divide(spent->hook_time, unit);
    budget.unsampled = divide(spent->lost_time, unit);

    uint64_t shortfall = less(time, (budget.sampled + budget.unsampled + in_hooks) * unit);
    uint64_t by_chance = SHORTFALL_PERIODS + SHORTFALL_PERIODS_PER_THREAD * samples->thread_count;
    if (shortfall > by_chance * unit && shortfall > time / 100 * SHORTFALL_PERCENT)
        budget.unsampled += divide(shortfall, unit);
    if (budget.sampled + budget.unsampled + in_hooks == 0)
        budget.unsampled = time >= MILLISECOND;

    uint64_t counts = budget.sampled + budget.unsampled + in_hooks;
    uint64_t period = divide(counts ? time / counts : unit, MICROSECOND);
    budget.period = period ? period : 1;
    budget.overhead = measured_overhead + in_hooks * budget.period * MICROSECOND;
    return budget;
}

static void add_record(struct text *content, uint64_t count, size_t depth, const void *frames)
{
    text_append(content, (uintptr_t[]){count, depth}, 2 * sizeof(uintptr_t));
    text_append(content, frames, depth * sizeof(uintptr_t));
}

static void describe_thread(struct text *json, pid_t id, const char *name, size_t records)
{
    json_open(json, NULL, '{');
    json_integer(json, "tid", id);
    json_string(json, "name", name);
    json_integer(json, "records", (int64_t)records);
    json_close(json, '}');
}

static void add_threads(struct cpu_file *file, const struct samples *samples,
                        const struct budget *budget)
{
    json_open(&file->details, "threads", '[');
    for (size_t i = 0; i < samples->thread_count; i++) {
        const struct sample_thread *thread = &samples->threads[i];
        size_t records = 0;
        for (const struct sample_record *record = samples_at(samples, thread->first); record;
             record = samples_at(samples, record->next), records++)
            add_record(&file->content, divide(record->time, budget->unit), record->depth,
                       record->frames);
        describe_thread(&file->details, thread->id, thread->name, records);
    }
    if (budget->unsampled) {
        /* Inside the function, for readers that take every address as a return address. */
        uintptr_t address = (uintptr_t)profctl_unsampled_time + 1;
        add_record(&file->content, budget->unsampled, 1, &address);
        describe_thread(&file->details, 0, "", 1);
    }
    json_close(&file->details, ']');
}

static void describe_losses(struct text *json, const struct tally *spent)
{
    if (!spent->lost && !spent->truncated)
        return;
    json_open(json, "dropped", '{');
    if (spent->lost)
        json_integer(json, "CPU samples past the table's limit", (int64_t)spent->lost);
    if (spent->truncated)
        json_integer(json, "outer frames of CPU samples", (int64_t)spent->truncated);
    json_close(json, '}');
}

static void add_notes(struct text *notes, const struct budget *budget, const char *recalled)
{
    if (recalled) {
        char sentence[256];
        snprintf(sentence, sizeof(sentence),
                 "The CPU profile is incomplete: sampling stopped because %s.", recalled);
        json_string(notes, NULL, sentence);
    }
    if (budget->unsampled >= NOTE_PERIODS)
        json_string(
            notes, NULL,
            "The row profctl_unsampled_time is CPU time in which no sample could be "
            "taken, as in a thread that blocks SIGPROF or runs between the kernel's ticks.");
}

void cpu_file_make(struct cpu_file *file, const struct samples *samples, const struct tally *spent,
                   uint64_t period, const char *recalled)
{
    struct budget budget = make_budget(samples, spent, period);
    *file = (struct cpu_file){.count = budget.sampled + budget.unsampled};

    /* The header and the trailer have the shape of records. */
    add_record(&file->content, 0, 3, (uintptr_t[]){0, budget.period, 0});
    add_threads(file, samples, &budget);
    add_record(&file->content, 0, 1, (uintptr_t[]){0});

    json_open(&file->details, "totals", '{');
    json_integer(&file->details, "cpu", (int64_t)(file->count * budget.period * MICROSECOND));
    json_integer(&file->details, "samples", (int64_t)file->count);
    json_close(&file->details, '}');
    json_integer(&file->details, "overhead", (int64_t)budget.overhead);
    describe_losses(&file->details, spent);
    add_notes(&file->notes, &budget, recalled);
}

static bool was_overlaid(const struct module *module)
{
    for (size_t i = 0; module->unloaded && i < modules_count(); i++) {
        const struct module *other = modules_at(i);
        if (other != module && other->start < module->end && module->start < other->end &&
            (!other->unloaded || other->index > module->index))
            return true;
    }
    return false;
}

static bool has_address_in(const struct text *records, size_t length, const struct module *module)
{
    const uintptr_t *words = (const uintptr_t *)records->data;
    for (size_t i = 0; i < length / sizeof(*words); i++)
        if (words[i] >= module->start && words[i] < module->end)
            return true;
    return false;
}

/* The list has the form of /proc/PID/maps, but keeps the libraries that are no longer loaded. */
void cpu_file_finish(struct cpu_file *file)
{
    size_t records_length = file->content.length;
    bool ambiguous = false;
    modules_describe(&file->details);
    for (size_t i = 0; i < modules_count(); i++) {
        const struct module *module = modules_at(i);
        if (was_overlaid(module))
            ambiguous = ambiguous || has_address_in(&file->content, records_length, module);
        else if (!strchr(module->path, '\n'))
            text_format(&file->content,
                        "%08" PRIxPTR "-%08" PRIxPTR " r-xp %08" PRIx64 " 00:00 0           %s\n",
                        module->start, module->end, module->offset, module->path);
    }
    if (ambiguous)
        json_string(&file->notes, NULL,
                    "A library was loaded where another had been, so some CPU samples may be "
                    "charged to the wrong one of the two.");
    if (file->notes.length) {
        json_open(&file->details, "notes", '[');
        json_splice(&file->details, &file->notes);
        json_close(&file->details, ']');
    }
}

void cpu_file_free(struct cpu_file *file)
{
    text_free(&file->content);
    text_free(&file->details);
    text_free(&file->notes);
}
