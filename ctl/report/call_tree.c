#include "report/call_tree.h"

#include <stdlib.h>
#include <string.h>

/* A node whose position in preorder is not known yet. Node 0 is a root above the outermost frames.
 */
struct unplaced_node {
    uint32_t id, parent, name;
    const char *text;
};

struct unplaced_tree {
    VECTOR(struct unplaced_node) nodes;
    struct id_map ids;
};

uint32_t name_list_id(struct name_list *names, const struct function *function)
{
    uint32_t *id = id_map_slot(&names->ids, (uintptr_t)function->name);
    if (*id == NONE) {
        *id = names->functions.count;
        VECTOR_PUSH(names->functions, *function);
    }
    return *id;
}

void name_list_free(struct name_list *names)
{
    free(names->functions.items);
    id_map_free(&names->ids);
}

static uint32_t *merge(struct unplaced_tree *unplaced, const struct profile *profile,
                       struct name_list *names)
{
    AUTO_FREE bool *used = xcalloc(profile->nodes.count, sizeof(bool));
    for (size_t i = 0; i < profile->samples.count; i++)
        for (uint32_t node = profile->samples.items[i].node; node != NONE && !used[node];
             node = profile->nodes.items[node].parent)
            used[node] = true;
    uint32_t *merged_id = id_array(profile->nodes.count);
    for (size_t node = 0; node < profile->nodes.count; node++) {
        if (!used[node])
            continue;
        const struct function *function = node_function(profile, node);
        uint32_t caller = profile->nodes.items[node].parent;
        uint32_t parent = caller == NONE ? 0 : merged_id[caller];
        uint32_t name = name_list_id(names, function);
        uint32_t *id = id_map_slot(&unplaced->ids, id_pair(parent, name));
        if (*id == NONE) {
            *id = unplaced->nodes.count;
            VECTOR_PUSH(unplaced->nodes, (struct unplaced_node){*id, parent, name, function->name});
        }
        merged_id[node] = *id;
    }
    return merged_id;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct unplaced_node *a = left, *b = right;
    return ORDER(a->parent, b->parent) ?: strcmp(a->text, b->text);
}

/* Fills in the tree's nodes, and returns each unplaced node's position among them. */
static uint32_t *place_in_preorder(struct unplaced_node *unplaced, size_t count,
                                   struct call_node *nodes)
{
    AUTO_FREE uint32_t *descendants = xcalloc(count, sizeof(uint32_t));
    for (size_t i = count - 1; i > 0; i--)
        descendants[unplaced[i].parent] += descendants[i] + 1;

    /* A parent's id is below its children's, so it is placed before them. */
    qsort(unplaced + 1, count - 1, sizeof(*unplaced), compare_siblings);
    AUTO_FREE uint32_t *next_child = xcalloc(count, sizeof(uint32_t));
    uint32_t *place = id_array(count);
    for (const struct unplaced_node *node = unplaced + 1; node < unplaced + count; node++) {
        uint32_t own = place[node->id] = next_child[node->parent];
        uint32_t parent = place[node->parent];
        next_child[node->parent] += descendants[node->id] + 1;
        next_child[node->id] = own + 1;
        nodes[own] =
            (struct call_node){parent, node->name, parent == NONE ? 0 : nodes[parent].depth + 1};
    }
    return place;
}

void call_tree_build(struct call_tree *tree, const struct profile *const profiles[SIDE_COUNT],
                     struct name_list *names)
{
    struct unplaced_tree unplaced = {0};
    VECTOR_PUSH(unplaced.nodes, (struct unplaced_node){0});
    for (enum side side = 0; side < SIDE_COUNT; side++)
        tree->node_of[side] = profiles[side] ? merge(&unplaced, profiles[side], names) : NULL;
    id_map_free(&unplaced.ids);

    tree->count = unplaced.nodes.count - 1;
    tree->nodes = xcalloc(tree->count, sizeof(struct call_node));
    AUTO_FREE uint32_t *place =
        place_in_preorder(unplaced.nodes.items, unplaced.nodes.count, tree->nodes);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t i = 0; profiles[side] && i < profiles[side]->nodes.count; i++)
            if (tree->node_of[side][i] != NONE)
                tree->node_of[side][i] = place[tree->node_of[side][i]];
    free(unplaced.nodes.items);
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(tree->node_of[side]);
}
