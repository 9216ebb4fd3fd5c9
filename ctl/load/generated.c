#include "load/generated.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "layout.h"

#define PYTHONS_LOOP "_PyEval_EvalFrameDefault"

struct place {
    uint64_t address;
    const char *name; /* as the map has it, or NULL */
};

NAMED_VECTOR(places, struct place);

static int compare_places(const void *left, const void *right)
{
    return ORDER(((const struct place *)left)->address, ((const struct place *)right)->address);
}

/* A later line wins, since a runtime reuses the addresses of code that it has dropped. */
static void apply_line(struct places *places, const char *line)
{
    char *rest;
    uint64_t start = strtoull(line, &rest, 16), size = strtoull(rest, &rest, 16);
    rest += strspn(rest, " \t");
    for (size_t i = start ? VECTOR_UPPER_BOUND(*places, address, start - 1) : 0;
         rest[0] && i < places->count && places->items[i].address - start < size; i++)
        places->items[i].name = intern(rest);
}

static int apply_part(struct places *places, const struct recording *recording,
                      const struct recorded_part *part)
{
    struct contents contents;
    if (recording_read_part(recording, part, NULL, &contents) < 0)
        return -1;
    for (struct lines lines = lines_of(part->path, contents.data, &contents.size);
         lines_next(&lines);) {
        AUTO_FREE char *line = xstrndup(lines.line, lines.line_end - lines.line);
        apply_line(places, line);
    }
    free(contents.data);
    return 0;
}

/* V8 writes "JS:*name file:line", with a mark for the compiler's tier. All tiers make one row. */
static const char *without_tier(const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (starts_with(name, kinds[i])) {
            name += strlen(kinds[i]);
            return intern(name + strspn(name, "*~^+' "));
        }
    }
    return name;
}

static uint32_t named_frame(struct profile *profile, const struct places *places, uint32_t old)
{
    struct frame frame = profile->frames.items[old];
    size_t after = VECTOR_UPPER_BOUND(*places, address, frame.address);
    const char *name = after ? places->items[after - 1].name : NULL;
    if (frame.module != NONE || frame.function != NONE || !name)
        return old;
    frame.function = profile_function(
        profile, (struct function){without_tier(name), .object = intern("[generated]")});
    return profile_frame(profile, frame);
}

static const struct recorded_part *part_of(const struct recording *recording,
                                           const struct profile *profile, size_t source)
{
    return &recording->parts.items[profile->sources.items[source].part];
}

/* Processes share nodes, but forked ones put different code at the same address. */
static void name_stacks(const struct recording *recording, struct profile *profile,
                        const struct places *places, size_t process)
{
    AUTO_FREE uint32_t *named = id_array(profile->nodes.count);
    AUTO_FREE_ITEMS VECTOR(uint32_t) path = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        if (part_of(recording, profile, sample->source)->process != process)
            continue;
        uint32_t node = sample->node;
        for (; node != NONE && named[node] == NONE; node = profile->nodes.items[node].parent)
            VECTOR_PUSH(path, node);
        for (node = node == NONE ? NONE : named[node]; path.count > 0;) {
            uint32_t old = path.items[--path.count];
            uint32_t frame = named_frame(profile, places, profile->nodes.items[old].frame);
            node = named[old] = profile_node(profile, node, frame);
        }
        sample->node = node;
    }
}

/* Java writes its map only at the end, so a process's last map serves all its phases. Those of the
 * profile's own phases come after it. */
static int name_process(const struct recording *recording, struct profile *profile,
                        struct places *places, const bool *has_phase,
                        const struct recorded_part *last)
{
    for (size_t i = 0; i < places->count; i++)
        places->items[i].name = NULL;
    int result = has_phase[last->phase] ? 0 : apply_part(places, recording, last);
    for (const struct recorded_part *part = recording->parts.items; part <= last && result == 0;
         part++)
        if (part->profiler == last->profiler && part->process == last->process &&
            has_phase[part->phase])
            result = apply_part(places, recording, part);
    if (result == 0)
        name_stacks(recording, profile, places, last->process);
    return result;
}

int generated_name_frames(const struct recording *recording, struct profile *profile)
{
    AUTO_FREE_ITEMS struct places places = {0};
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        if (frame->module == NONE && frame->function == NONE)
            VECTOR_PUSH(places, (struct place){.address = frame->address});
    }
    if (places.count == 0)
        return 0;
    qsort(places.items, places.count, sizeof(struct place), compare_places);

    AUTO_FREE bool *is_unnamed = xcalloc(recording->processes.count, sizeof(bool));
    AUTO_FREE bool *has_phase = xcalloc(recording->phases.count, sizeof(bool));
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct recorded_part *part = part_of(recording, profile, i);
        is_unnamed[part->process] = has_phase[part->phase] = true;
    }
    const char *kind = intern(RECORDING_PERF_MAP);
    int result = 0;
    for (size_t i = recording->parts.count; i-- > 0 && result == 0;) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (part->profiler == kind && is_unnamed[part->process]) {
            is_unnamed[part->process] = false;
            result = name_process(recording, profile, &places, has_phase, part);
        }
    }
    return result;
}

void generated_skip_interpreter(struct profile *profile)
{
    if (id_map_get(&profile->function_ids, (uintptr_t)intern(PYTHONS_LOOP)) == NONE)
        return;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t node = profile->samples.items[i].node;
        while (node_frame(profile, node)->inlined && profile->nodes.items[node].parent != NONE)
            node = profile->nodes.items[node].parent;
        uint32_t caller = profile->nodes.items[node].parent;
        if (caller != NONE && strcmp(node_function(profile, node)->name, PYTHONS_LOOP) == 0 &&
            starts_with(node_function(profile, caller)->name, "py::"))
            profile->samples.items[i].node = caller;
    }
}
