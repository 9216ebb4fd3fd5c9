#include "model/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

struct profile *profile_new(enum profile_kind kind)
{
    struct profile *profile = xcalloc(1, sizeof(*profile));
    profile->kind = kind;
    profile->per = 1;
    profile->caches = intern("");
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < profile->metrics.count; i++) {
        free(profile->metrics.items[i].values);
        free(profile->metrics.items[i].phase_values);
        free(profile->metrics.items[i].edge_values);
    }
    free(profile->metrics.items);
    free(profile->modules.items);
    free(profile->functions.items);
    free(profile->frames.items);
    free(profile->nodes.items);
    free(profile->samples.items);
    free(profile->sources.items);
    free(profile->routines.items);
    free(profile->edges.items);
    free(profile->dropped.items);
    free(profile->notes.items);
    id_map_free(&profile->module_ids);
    id_map_free(&profile->function_ids);
    id_map_free(&profile->frame_ids);
    id_map_free(&profile->node_ids);
    id_map_free(&profile->routine_ids);
    free(profile);
}

struct metric *profile_find_metric(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        if (strcmp(profile->metrics.items[i].name, name) == 0)
            return &profile->metrics.items[i];
    return NULL;
}

struct metric *profile_find_heap_metric(const struct profile *profile, const char *name)
{
    struct metric *metric = profile_find_metric(profile, name);
    const struct metric_type *type = metric ? NULL : metric_type_find(name);
    return type && type->go_name ? profile_find_metric(profile, type->go_name) : metric;
}

uint32_t profile_metric(struct profile *profile, const char *name, enum unit unit)
{
    const struct metric *known = profile_find_metric(profile, name);
    if (known)
        return known - profile->metrics.items;
    struct metric metric = {
        .name = intern(name),
        .unit = unit,
        .values = xcalloc(profile->samples.capacity, sizeof(double)),
        .edge_values = xcalloc(profile->edges.capacity, sizeof(double)),
    };
    VECTOR_PUSH(profile->metrics, metric);
    return profile->metrics.count - 1;
}

uint32_t profile_module(struct profile *profile, struct module module)
{
    module.path = intern(module.path);
    module.build_id = intern(module.build_id);
    const char *key = intern_format("%d %s %s", module.linked, module.build_id, module.path);
    uint32_t *id = id_map_slot(&profile->module_ids, (uintptr_t)key);
    if (*id == NONE) {
        *id = profile->modules.count;
        VECTOR_PUSH(profile->modules, module);
    }
    return *id;
}

const char *profile_build_id(const struct profile *profile, const char *path)
{
    const char *found = NULL;
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct module *module = &profile->modules.items[i];
        /* A path that held several builds has no one ID. */
        if (module->path == path && module->build_id[0])
            found = !found || found == module->build_id ? module->build_id : "";
    }
    return intern(found);
}

uint32_t profile_function(struct profile *profile, struct function function)
{
    uint32_t *id = id_map_slot(&profile->function_ids, (uintptr_t)function.name);
    if (*id == NONE) {
        *id = profile->functions.count;
        VECTOR_PUSH(profile->functions,
                    (struct function){function.name, intern(""), intern(""), 0, function.unnamed});
    }
    struct function *known = &profile->functions.items[*id];
    if (function.file && function.file[0] && (!known->file[0] || (!known->line && function.line))) {
        known->file = function.file;
        known->line = function.line;
    }
    if (function.object && !known->object[0])
        known->object = function.object;
    return *id;
}

uint32_t profile_unnamed_function(struct profile *profile, uint32_t module, uint64_t offset)
{
    const char *path = module == NONE ? intern("") : profile->modules.items[module].path;
    const char *name =
        intern_format("%s+0x%" PRIx64, path[0] ? basename(path) : "[unknown]", offset);
    return profile_function(profile, (struct function){name, .object = path, .unnamed = true});
}

uint32_t profile_frame(struct profile *profile, struct frame frame)
{
    _Static_assert(sizeof(frame) == 32, "frames are hashed and compared as bytes: no padding");
    if (!frame.file)
        frame.file = intern("");
    for (uint64_t key = XXH3_64bits(&frame, sizeof(frame));; key++) {
        uint32_t *id = id_map_slot(&profile->frame_ids, key);
        if (*id == NONE) {
            *id = profile->frames.count;
            VECTOR_PUSH(profile->frames, frame);
        }
        if (memcmp(&profile->frames.items[*id], &frame, sizeof(frame)) == 0)
            return *id;
    }
}

/* Most nodes have few children, which lie near each other in memory. Only those past the first few
 * are also in the hash table, whose look-ups miss the cache. */
uint32_t profile_search_node(struct profile *profile, uint32_t parent, uint32_t frame)
{
    enum { SEARCHED_IN_ORDER = 6 };
    struct node *nodes = profile->nodes.items;
    uint32_t first_root = profile_first_root(profile), added = profile->nodes.count;
    uint32_t *link = parent == NONE ? &first_root : &nodes[parent].first_child;
    int searched = 0;
    for (; *link != NONE && searched < SEARCHED_IN_ORDER; link = &nodes[*link].sibling, searched++)
        if (nodes[*link].frame == frame)
            return *link;
    if (searched == SEARCHED_IN_ORDER) {
        uint32_t *id = id_map_slot(&profile->node_ids, id_pair(parent, frame));
        if (*id != NONE)
            return *id;
        *id = added;
    }
    uint32_t sibling = *link;
    *link = added;
    VECTOR_PUSH(profile->nodes, (struct node){parent, frame, NONE, sibling});
    return added;
}

uint32_t profile_empty_stack(struct profile *profile)
{
    struct function function = {intern(profile->empty_stack_name ?: "[no stack]"),
                                .unnamed = !profile->empty_stack_name};
    struct frame frame = {.function = profile_function(profile, function), .module = NONE};
    return profile_node(profile, NONE, profile_frame(profile, frame));
}

/* Makes room in a column for the item at `id`, which is 0 to begin with. */
static void extend(double **column, size_t id, size_t old_capacity, size_t capacity)
{
    if (capacity != old_capacity)
        *column = xreallocarray(*column, capacity, sizeof(double));
    (*column)[id] = 0;
}

uint32_t profile_add_sample(struct profile *profile, struct sample sample)
{
    size_t id = profile->samples.count, old_capacity = profile->samples.capacity;
    VECTOR_PUSH(profile->samples, sample);
    for (size_t i = 0; i < profile->metrics.count; i++)
        extend(&profile->metrics.items[i].values, id, old_capacity, profile->samples.capacity);
    return id;
}

uint32_t profile_add_edge(struct profile *profile, struct edge edge)
{
    size_t id = profile->edges.count, old_capacity = profile->edges.capacity;
    VECTOR_PUSH(profile->edges, edge);
    for (size_t i = 0; i < profile->metrics.count; i++)
        extend(&profile->metrics.items[i].edge_values, id, old_capacity, profile->edges.capacity);
    return id;
}

void profile_count_dropped(struct profile *profile, const char *reason, double count)
{
    enum { REASONS_MAX = 100 }; /* a damaged recording could have millions */
    reason = intern(profile->dropped.count < REASONS_MAX ? reason : "for other reasons");
    for (size_t i = 0; i < profile->dropped.count; i++) {
        if (profile->dropped.items[i].reason == reason) {
            profile->dropped.items[i].count += count;
            return;
        }
    }
    if (count > 0)
        VECTOR_PUSH(profile->dropped, (struct dropped){reason, count});
}

double *measure_values(struct measure measure, uint32_t phase)
{
    const struct profile *profile = measure.profile;
    const double *column = phase != EVERY_PHASE && measure.metric->phase_values
                               ? measure.metric->phase_values
                               : measure.metric->values;
    double *values = xcalloc(profile->samples.count, sizeof(*values));
    for (size_t i = 0; i < profile->samples.count; i++)
        if (phase == EVERY_PHASE ||
            profile->sources.items[profile->samples.items[i].source].phase == phase)
            values[i] = column[i];
    return values;
}

double measure_total(struct measure measure, uint32_t phase)
{
    AUTO_FREE double *of_phase = phase == EVERY_PHASE ? NULL : measure_values(measure, phase);
    const double *values = of_phase ? of_phase : measure.metric->values;
    double total = 0;
    for (size_t i = 0; i < measure.profile->samples.count; i++)
        total += values[i];
    return total / measure.profile->per;
}

double measure_phase_value(struct measure measure, size_t sample)
{
    const struct profile *profile = measure.profile;
    struct work work = profile->sources.items[profile->samples.items[sample].source].work;
    if (measure.metric->phase_values)
        return measure.metric->phase_values[sample];
    return measure.metric->values[sample] * (profile->per_work ? work.of_label / work.own : 1);
}

double *measure_by_phase(struct measure measure, size_t phase_count)
{
    const struct profile *profile = measure.profile;
    double *totals = xcalloc(phase_count, sizeof(*totals));
    for (size_t i = 0; i < profile->samples.count; i++)
        totals[profile->sources.items[profile->samples.items[i].source].phase] +=
            measure_phase_value(measure, i);
    for (size_t phase = 0; phase < phase_count; phase++)
        totals[phase] /= profile->per;
    return totals;
}

size_t profile_phases(const struct profile *profile, uint32_t **phases)
{
    uint32_t limit = 0;
    for (size_t i = 0; i < profile->sources.count; i++)
        if (profile->sources.items[i].phase >= limit)
            limit = profile->sources.items[i].phase + 1;
    uint32_t *present = id_array(limit);
    for (size_t i = 0; i < profile->sources.count; i++)
        present[profile->sources.items[i].phase] = profile->sources.items[i].phase;
    size_t count = 0;
    for (uint32_t phase = 0; phase < limit; phase++)
        if (present[phase] != NONE)
            present[count++] = phase;
    *phases = present;
    return count;
}

void profile_drop_stacks(struct profile *profile)
{
    profile->grouped = true;
    profile->functions.count = profile->frames.count = profile->nodes.count = 0;
    profile->routines.count = profile->edges.count = profile->modules.count = 0;
    id_map_free(&profile->module_ids);
    id_map_free(&profile->function_ids);
    id_map_free(&profile->frame_ids);
    id_map_free(&profile->node_ids);
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->samples.items[i].routine = NONE;
}

uint32_t profile_lone_node(struct profile *profile, const char *name)
{
    struct frame frame = {profile_function(profile, (struct function){.name = name}),
                          .module = NONE};
    return profile_node(profile, NONE, profile_frame(profile, frame));
}
