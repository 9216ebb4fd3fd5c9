#include "load/generated.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/text.h"
#include "layout.h"
#include "model/rewrite.h"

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

static void name_frame(void *context, struct profile *profile, const struct frame *old,
                       struct frame_list *replacements)
{
    const struct places *places = context;
    struct frame frame = *old;
    size_t after = VECTOR_UPPER_BOUND(*places, address, old->address);
    const struct place *place = after ? &places->items[after - 1] : NULL;
    if (old->module == NONE && old->function == NONE && place && place->name)
        frame.function = profile_function(
            profile, (struct function){without_tier(place->name), .object = intern("[generated]")});
    VECTOR_PUSH(*replacements, frame);
}

/* Java writes its map only at the end, so each process's last map serves all its phases. Those of
 * the profile's own phases come after it. */
static int apply_parts(struct places *places, const struct recording *recording,
                       const struct profile *profile)
{
    AUTO_FREE bool *has_process = xcalloc(recording->processes.count, sizeof(bool));
    AUTO_FREE bool *has_phase = xcalloc(recording->phases.count, sizeof(bool));
    AUTO_FREE bool *has_last = xcalloc(recording->processes.count, sizeof(bool));
    for (size_t i = 0; i < profile->sources.count; i++) {
        const struct recorded_part *part = &recording->parts.items[profile->sources.items[i].part];
        has_process[part->process] = has_phase[part->phase] = true;
    }
    const char *kind = intern(RECORDING_PERF_MAP);
    int result = 0;
    for (size_t i = recording->parts.count; i-- > 0 && result == 0;) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (part->profiler != kind || !has_process[part->process] || has_last[part->process])
            continue;
        has_last[part->process] = true;
        result = has_phase[part->phase] ? 0 : apply_part(places, recording, part);
    }
    for (size_t i = 0; i < recording->parts.count && result == 0; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        if (part->profiler == kind && has_process[part->process] && has_phase[part->phase])
            result = apply_part(places, recording, part);
    }
    return result;
}

int generated_name_frames(const struct recording *recording, struct profile *profile)
{
    struct places places = {0};
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct frame *frame = &profile->frames.items[i];
        if (frame->module == NONE && frame->function == NONE)
            VECTOR_PUSH(places, (struct place){.address = frame->address});
    }
    if (places.count == 0)
        return 0;
    qsort(places.items, places.count, sizeof(struct place), compare_places);
    int result = apply_parts(&places, recording, profile);
    if (result == 0)
        profile_rewrite(profile, name_frame, &places);
    free(places.items);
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
