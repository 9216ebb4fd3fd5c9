#include "profilers/cpu/file.h"

#include <inttypes.h>
#include <string.h>

#include "layout.h"
#include "os/modules.h"
#include "unwind/stacks.h"

enum { MICROSECOND = 1000, COUNTS_PER_LINE = 32 };

/* Never called. Its address stands for the CPU time in which no sample could be taken. It is
 * exported so that it keeps its name in a stripped agent. */
EXPORT void profctl_unsampled_time(void);
EXPORT void profctl_unsampled_time(void)
{
    __asm__ volatile("nop; nop; nop; nop");
}

enum { MODULE_UNLOADED = 1, MODULE_USED = 2 };

struct module_states {
    struct text flags; /* for each module that there was as the file was begun */
    size_t count;
    bool is_neutral;
};

/* The format knows one module for each address. So one that was unloaded, and whose place another
 * may have taken, is given a place of its own. */
static uintptr_t start_in_file(const struct module *module, const struct module_states *states)
{
    return states->flags.data[module->index] & MODULE_UNLOADED ? module_own_start(module)
           : states->is_neutral                                ? module_neutral_start(module)
                                                               : module->start;
}

static uintptr_t address_in_file(const struct location *location, struct module_states *states)
{
    const struct module *module = location->module;
    if (!module || module->index >= states->count)
        return location->return_address;
    states->flags.data[module->index] |= MODULE_USED;
    return location->return_address - module->start + start_in_file(module, states);
}

static void add_record(struct text *content, uint64_t count, size_t depth, const uintptr_t *frames)
{
    text_append(content, (uintptr_t[]){count, depth}, 2 * sizeof(uintptr_t));
    text_append(content, frames, depth * sizeof(uintptr_t));
}

/* The first address is an instruction's own, and the others are return addresses. */
static void add_share(struct text *content, const struct share *share, struct module_states *states)
{
    uintptr_t frames[QUEUED_DEPTH_MAX + 1];
    size_t depth = 0;
    uintptr_t unsampled = (uintptr_t)profctl_unsampled_time + 2;
    if (!share->samples || share->node < NODE_FIRST)
        frames[depth++] = address_in_file(
            &(struct location){.return_address = unsampled, .module = modules_find(unsampled)},
            states);
    for (uint32_t node = share->node; node >= NODE_FIRST && depth < COUNT_OF(frames);
         node = stacks_node(node)->parent)
        frames[depth++] = address_in_file(locations_at(stacks_node(node)->location), states);
    frames[0]--;
    add_record(content, share->count, depth, frames);
}

static void describe_thread(struct text *json, const struct samples *samples, size_t position,
                            size_t records)
{
    bool is_thread = position < samples->thread_count;
    json_open(json, NULL, '{');
    json_integer(json, "tid", is_thread ? samples->threads[position].tid : 0);
    json_string(json, "name", is_thread ? samples->threads[position].name : "");
    json_integer(json, "records", (int64_t)records);
    json_close(json, '}');
}

static void add_records(struct cpu_file *file, const struct samples *samples,
                        const struct shares *shares, struct module_states *states)
{
    size_t records = 0;
    json_open(&file->details, "threads", '[');
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->items[i];
        if (share->count) {
            add_share(&file->content, share, states);
            records++;
        }
        if (records && (i + 1 == shares->count || share[1].thread != share->thread)) {
            describe_thread(&file->details, samples, share->thread, records);
            records = 0;
        }
    }
    json_close(&file->details, ']');
}

/* The list in the file has the form of /proc/PID/maps. The index adds the build IDs. */
static void add_modules(struct cpu_file *file, const struct module_states *states)
{
    json_open(&file->details, "modules", '[');
    for (size_t i = 0; i < states->count; i++) {
        const struct module *module = modules_at(i);
        if (states->is_neutral && !(states->flags.data[i] & MODULE_USED))
            continue;
        uintptr_t start = start_in_file(module, states);
        module_describe(&file->details, module, start);
        if (!strchr(module->path, '\n'))
            text_format(&file->content,
                        "%08" PRIxPTR "-%08" PRIxPTR " r-xp %08" PRIx64 " 00:00 0           %s\n",
                        start, start + module->end - module->start, module->offset, module->path);
    }
    json_close(&file->details, ']');
}

static void add_sample_counts(struct cpu_file *file, const struct shares *shares)
{
    size_t records = 0;
    uint64_t carried =
        0; /* like their time, the samples of a share with no record go to the next */
    for (size_t i = 0; i < shares->count; i++) {
        const struct share *share = &shares->items[i];
        carried += share->samples;
        if (!share->count)
            continue;
        uint64_t samples = share->samples ? carried : 0;
        carried -= samples;
        text_format(&file->content, "%s%" PRIu64,
                    records++ % COUNTS_PER_LINE ? " " : "\n" RECORDING_CPU_SAMPLES_LINE, samples);
        file->samples += samples;
        file->time += share->count * shares->period * MICROSECOND;
    }
    text_format(&file->content, "\n");
}

static void describe_losses(struct text *json, const struct samples *samples)
{
    if (!samples->lost && !samples->truncated)
        return;
    json_open(json, "dropped", '{');
    if (samples->lost)
        json_integer(json, "CPU samples past the table's limit", (int64_t)samples->lost);
    if (samples->truncated)
        json_integer(json, "outer frames of CPU samples", (int64_t)samples->truncated);
    json_close(json, '}');
}

void cpu_file_make(struct cpu_file *file, const struct samples *samples,
                   const struct shares *shares, bool is_neutral)
{
    struct module_states states = {.count = modules_count(), .is_neutral = is_neutral};
    for (size_t i = 0; i < states.count; i++)
        text_append(&states.flags, &(char){modules_at(i)->unloaded ? MODULE_UNLOADED : 0}, 1);
    if (states.flags.failed)
        states.count = 0;
    *file = (struct cpu_file){.content.failed = states.flags.failed};

    /* The header and the trailer have the shape of records. */
    add_record(&file->content, 0, 3, (uintptr_t[]){0, shares->period, 0});
    add_records(file, samples, shares, &states);
    add_record(&file->content, 0, 1, (uintptr_t[]){0});
    add_modules(file, &states);
    add_sample_counts(file, shares);
    text_free(&states.flags);

    json_open(&file->details, "totals", '{');
    json_integer(&file->details, "cpu", (int64_t)file->time);
    json_integer(&file->details, "samples", (int64_t)file->samples);
    json_close(&file->details, '}');
    json_integer(&file->details, "overhead", (int64_t)shares->overhead);
    describe_losses(&file->details, samples);
}
