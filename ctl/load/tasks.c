#include "load/tasks.h"

#include <stdlib.h>

struct task_names {
    const struct recording *recording;
    const struct selection *selection;
    struct id_map ids; /* by machine and thread ID */
    VECTOR(const char *) names;
};

static void learn_threads(struct task_names *tasks, uint32_t machine, const json_t *details)
{
    size_t i;
    json_t *thread;
    json_array_foreach (json_object_get(details, "threads"), i, thread) {
        if (!details_text(thread, "name")[0])
            continue;
        *id_map_slot(&tasks->ids, id_pair(machine, details_integer(thread, "tid"))) =
            tasks->names.count;
        VECTOR_PUSH(tasks->names, details_text(thread, "name"));
    }
}

/* In a lone file, a process has the name of its main thread. */
static void learn_from_lone_file(struct task_names *tasks, const struct profile *profile)
{
    for (size_t i = 0; i < profile->sources.count; i++)
        learn_threads(tasks, 0, profile->sources.items[i].details);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct sample *sample = &profile->samples.items[i];
        const struct source *source = &profile->sources.items[sample->source];
        uint32_t *id = source->thread_name ? id_map_slot(&tasks->ids, (uint32_t)source->pid) : NULL;
        if (id && (*id == NONE || (sample->thread == (uint32_t)source->pid &&
                                   tasks->names.items[*id] != source->thread_name))) {
            *id = tasks->names.count;
            VECTOR_PUSH(tasks->names, source->thread_name);
        }
    }
}

static const char *name_of(const struct task_names *tasks, const struct source *source,
                           uint32_t thread)
{
    const struct recording *recording = tasks->recording;
    const struct recorded_process *process =
        recording ? &recording->processes.items[recording->parts.items[source->part].process]
                  : NULL;
    bool by_thread = tasks->selection->by == BY_THREAD;
    uint32_t id = by_thread ? thread : (uint32_t)source->pid;
    uint32_t known = id_map_get(&tasks->ids, id_pair(process ? process->machine : 0, id));
    const char *name = by_thread && source->thread_name ? source->thread_name
                       : known < tasks->names.count && (by_thread || !process)
                           ? tasks->names.items[known]
                       : process ? process->name
                                 : "";
    name = name[0] ? name : grouping_name(tasks->selection->by);
    if (tasks->selection->without_ids)
        return intern(name);
    name = id ? intern_format("%s (%u)", name, id) : intern_format("%s (unknown)", name);
    return process && recording->folders.count > 1
               ? intern_format("%s: %s", recording->folders.items[process->machine], name)
               : name;
}

void profile_group_by_task(struct profile *profile, const struct recording *recording,
                           const struct selection *selection)
{
    struct task_names tasks = {recording, .selection = selection};
    for (size_t i = 0; recording && i < recording->parts.count; i++) {
        const struct recorded_part *part = &recording->parts.items[i];
        learn_threads(&tasks, recording->processes.items[part->process].machine, part->details);
    }
    if (!recording)
        learn_from_lone_file(&tasks, profile);

    profile_drop_stacks(profile);
    struct id_map nodes = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        uint32_t *node = id_map_slot(&nodes, id_pair(sample->source, sample->thread));
        if (*node == NONE)
            *node = profile_lone_node(
                profile, name_of(&tasks, &profile->sources.items[sample->source], sample->thread));
        sample->node = *node;
    }
    id_map_free(&nodes);
    id_map_free(&tasks.ids);
    free(tasks.names.items);
}
