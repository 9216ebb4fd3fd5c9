#include "model/stack.h"

#include <stdlib.h>

uint32_t stack_finish(struct stack_builder *builder, struct profile *profile)
{
    size_t left = builder->frames.count, shared = 0;
    if (left == 0)
        return profile_empty_stack(profile);
    while (left > 0 && shared < builder->previous.count &&
           profile->nodes.items[builder->previous.items[shared]].frame ==
               builder->frames.items[left - 1]) {
        shared++;
        left--;
    }
    builder->previous.count = shared;
    uint32_t node = shared ? builder->previous.items[shared - 1] : NONE;
    while (left > 0) {
        node = profile_node(profile, node, builder->frames.items[--left]);
        VECTOR_PUSH(builder->previous, node);
    }
    builder->frames.count = 0;
    return node;
}

void stack_builder_free(struct stack_builder *builder)
{
    free(builder->frames.items);
    free(builder->previous.items);
}

uint32_t *frame_functions(const struct profile *profile)
{
    uint32_t *functions = id_array(profile->frames.count);
    for (size_t i = 0; i < profile->frames.count; i++)
        functions[i] = profile->frames.items[i].function;
    return functions;
}

/* Walks the tree depth first, and counts how often each key is on the current stack. */
bool *tree_mark_recursive(const struct profile *profile, const uint32_t *keys)
{
    const struct node *nodes = profile->nodes.items;
    uint32_t node = profile_first_root(profile);
    bool *recursive = xcalloc(profile->nodes.count, sizeof(bool));
    AUTO_FREE uint32_t *depths = xcalloc(profile->functions.count, sizeof(uint32_t));
    AUTO_FREE uint32_t *functions = frame_functions(profile);
    while (node != NONE) {
        uint32_t key = keys ? keys[node] : functions[nodes[node].frame];
        recursive[node] = key != NONE && depths[key]++ > 0;
        uint32_t next = nodes[node].first_child;
        for (; next == NONE && node != NONE; node = nodes[node].parent) {
            key = keys ? keys[node] : functions[nodes[node].frame];
            if (key != NONE)
                depths[key]--;
            next = nodes[node].sibling;
        }
        node = next;
    }
    return recursive;
}

double *tree_self_values(const struct profile *profile, const double *sample_values)
{
    double *values = xcalloc(profile->nodes.count, sizeof(*values));
    for (size_t i = 0; i < profile->samples.count; i++)
        values[profile->samples.items[i].node] += sample_values[i];
    return values;
}

void tree_accumulate(const struct profile *profile, double *node_values)
{
    for (size_t i = profile->nodes.count; i-- > 0;)
        if (profile->nodes.items[i].parent != NONE)
            node_values[profile->nodes.items[i].parent] += node_values[i];
}

bool *tree_mark_under(const struct profile *profile, const bool *functions)
{
    bool *under = xcalloc(profile->nodes.count, sizeof(*under));
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        uint32_t function = node_frame(profile, i)->function;
        under[i] = (function != NONE && functions[function]) || (parent != NONE && under[parent]);
    }
    return under;
}
