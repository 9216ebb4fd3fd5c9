/* The two formats that are lists of stacks of names: folded text and speedscope's JSON. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/amount.h"
#include "model/stack.h"
#include "write/export.h"
#include "write/table.h"

struct named_stack {
    uint32_t parent, function;
    double value;
};

/* The tree with frames that differ only in line or address merged. */
struct named_stacks {
    VECTOR(struct named_stack) all;
    VECTOR(uint32_t) path; /* the functions of one stack, innermost first */
};

static struct named_stacks merge_by_name(struct measure measure)
{
    const struct profile *profile = measure.profile;
    struct named_stacks stacks = {0};
    CLEANUP(id_map_free) struct id_map ids = {0};
    AUTO_FREE double *values = tree_self_values(profile, measure.metric->values);
    AUTO_FREE uint32_t *merged = id_array(profile->nodes.count);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        struct named_stack stack = {parent == NONE ? NONE : merged[parent],
                                    node_frame(profile, i)->function, 0};
        merged[i] = FIND_OR_PUSH(stacks.all, &ids, id_pair(stack.parent, stack.function), stack);
        stacks.all.items[merged[i]].value += values[i] / profile->per;
    }
    return stacks;
}

static void named_stacks_free(struct named_stacks *stacks)
{
    free(stacks->all.items);
    free(stacks->path.items);
}

static void trace_path(struct named_stacks *stacks, uint32_t id)
{
    stacks->path.count = 0;
    for (; id != NONE; id = stacks->all.items[id].parent)
        VECTOR_PUSH(stacks->path, stacks->all.items[id].function);
}

/* Without an exponent, which the FlameGraph scripts don't read. */
static void print_value(FILE *stream, double value)
{
    fprintf(stream, value == floor(value) ? "%.0f" : "%.9f", value);
}

static const char *folded_name(const char *name)
{
    AUTO_FREE char *copy = xstrdup(intern_printable(name));
    for (char *at = copy; (at = strchr(at, ';'));)
        *at = ':';
    return intern(copy);
}

void write_folded(FILE *stream, const struct export_content *content)
{
    struct measure measure = content->measure;
    const struct profile *profile = measure.profile;
    CLEANUP(named_stacks_free) struct named_stacks stacks = merge_by_name(measure);
    AUTO_FREE const char **names = xcalloc(profile->functions.count, sizeof(const char *));
    for (size_t i = 0; i < profile->functions.count; i++)
        names[i] = folded_name(profile->functions.items[i].name);
    for (size_t i = 0; i < stacks.all.count; i++) {
        if (stacks.all.items[i].value == 0)
            continue;
        trace_path(&stacks, i);
        for (size_t depth = stacks.path.count; depth-- > 0;) {
            fputs(names[stacks.path.items[depth]], stream);
            fputc(depth > 0 ? ';' : ' ', stream);
        }
        print_value(stream, stacks.all.items[i].value);
        fputc('\n', stream);
    }
}

static void print_json(FILE *stream, json_t *value)
{
    json_dumpf(value, stream, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static json_t *speedscope_frames(const struct profile *profile)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        json_array_append_new(frames,
                              json_pack("{s:s, s:s*, s:o*}", "name", function->name, "file",
                                        function->file[0] ? function->file : NULL, "line",
                                        function->line ? json_integer(function->line) : NULL));
    }
    return frames;
}

/* The stacks are printed by hand: as jansson's objects they would take gigabytes. */
void write_speedscope(FILE *stream, const struct export_content *content)
{
    struct measure measure = content->measure;
    CLEANUP(named_stacks_free) struct named_stacks stacks = merge_by_name(measure);
    fputs("{\"$schema\":\"https://www.speedscope.app/"
          "file-format-schema.json\",\"exporter\":\"profctl\",\"name\":",
          stream);
    print_json(stream, json_string(intern(content->view->path)));
    fputs(",\"shared\":{\"frames\":", stream);
    print_json(stream, speedscope_frames(measure.profile));
    fputs("},\"profiles\":[{\"type\":\"sampled\",\"name\":", stream);
    print_json(stream, json_string(measure.metric->name));
    fprintf(stream, ",\"unit\":\"%s\",\"samples\":[",
            measure.metric->unit == UNIT_COUNT ? "none" : unit_name(measure.metric->unit));
    double total = 0;
    for (size_t i = 0; i < stacks.all.count; i++) {
        if (stacks.all.items[i].value <= 0)
            continue;
        fputs(total > 0 ? ",\n[" : "\n[", stream);
        trace_path(&stacks, i);
        for (size_t depth = stacks.path.count; depth-- > 0;)
            fprintf(stream, depth > 0 ? "%u," : "%u]", stacks.path.items[depth]);
        total += stacks.all.items[i].value;
    }
    fputs("],\"weights\":[", stream);
    for (size_t i = 0, printed = 0; i < stacks.all.count; i++) {
        if (stacks.all.items[i].value > 0) {
            fputs(printed++ ? "," : "", stream);
            print_value(stream, stacks.all.items[i].value);
        }
    }
    fputs("],\"startValue\":0,\"endValue\":", stream);
    print_value(stream, total);
    fputs("}]}\n", stream);
}
