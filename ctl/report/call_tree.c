#include "report/call_tree.h"

#include <stdlib.h>
#include <string.h>

uint32_t name_list_id(struct name_list *names, const struct function *function)
{
    return FIND_OR_PUSH(names->functions, &names->ids, (uintptr_t)function->name, *function);
}

void name_list_free(struct name_list *names)
{
    free(names->functions.items);
    id_map_free(&names->ids);
}

/* A profile's node that has yet to be placed. Those with one parent and one name become one. */
struct pending {
    uint32_t parent, rank; /* a position in the tree, and that of its name in alphabetical order */
    uint32_t node;
    enum side side;
};

struct builder {
    const struct profile *const *profiles;
    struct call_tree *tree;
    uint32_t *ranks[SIDE_COUNT]; /* by frame */
    uint32_t *names;             /* by rank */
    VECTOR(struct pending) stack, group;
};

static int compare_names(const void *left, const void *right, void *context)
{
    const struct function *functions = context;
    return strcmp(functions[*(const uint32_t *)left].name,
                  functions[*(const uint32_t *)right].name);
}

/* Marks with 0, in node_of, the nodes that a sample is under, and lists their names. For now, a
 * frame's rank is the ID of its name. */
static void mark_used(struct builder *builder, enum side side, struct name_list *names)
{
    const struct profile *profile = builder->profiles[side];
    const struct node *nodes = profile->nodes.items;
    uint32_t *marks = builder->tree->node_of[side] = id_array(profile->nodes.count);
    uint32_t *ranks = builder->ranks[side] = id_array(profile->frames.count);
    for (size_t i = 0; i < profile->samples.count; i++)
        marks[profile->samples.items[i].node] = 0;
    for (size_t i = profile->nodes.count; i-- > 0;)
        if (marks[i] == 0 && nodes[i].parent != NONE)
            marks[nodes[i].parent] = 0;
    for (size_t i = 0; i < profile->nodes.count; i++)
        if (marks[i] == 0 && ranks[nodes[i].frame] == NONE)
            ranks[nodes[i].frame] = name_list_id(names, node_function(profile, i));
}

static void rank_names(struct builder *builder, const struct name_list *names)
{
    size_t count = names->functions.count;
    AUTO_FREE uint32_t *rank_of = id_array(count);
    builder->names = id_array(count);
    for (size_t i = 0; i < count; i++)
        builder->names[i] = i;
    qsort_r(builder->names, count, sizeof(uint32_t), compare_names, names->functions.items);
    for (size_t i = 0; i < count; i++)
        rank_of[builder->names[i]] = i;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        for (size_t i = 0; builder->profiles[side] && i < builder->profiles[side]->frames.count;
             i++)
            if (builder->ranks[side][i] != NONE)
                builder->ranks[side][i] = rank_of[builder->ranks[side][i]];
}

static void push_siblings(struct builder *builder, enum side side, uint32_t node, uint32_t parent)
{
    const struct node *nodes = builder->profiles[side]->nodes.items;
    for (; node != NONE; node = nodes[node].sibling)
        if (builder->tree->node_of[side][node] != NONE)
            VECTOR_PUSH(
                builder->stack,
                (struct pending){parent, builder->ranks[side][nodes[node].frame], node, side});
}

static int compare_pending(const void *left, const void *right)
{
    return ORDER(((const struct pending *)right)->rank, ((const struct pending *)left)->rank);
}

/* So that the first name is on top. */
static void sort_from(struct builder *builder, size_t first)
{
    if (builder->stack.count > first + 1)
        qsort(builder->stack.items + first, builder->stack.count - first, sizeof(struct pending),
              compare_pending);
}

static void place_next(struct builder *builder)
{
    struct call_tree *tree = builder->tree;
    struct pending *stack = builder->stack.items, top = stack[builder->stack.count - 1];
    builder->group.count = 0;
    while (builder->stack.count > 0 && stack[builder->stack.count - 1].parent == top.parent &&
           stack[builder->stack.count - 1].rank == top.rank) {
        builder->stack.count--;
        VECTOR_PUSH(builder->group, stack[builder->stack.count]);
    }
    uint32_t position = tree->count++;
    tree->nodes[position] =
        (struct call_node){top.parent, builder->names[top.rank],
                           top.parent == NONE ? 0 : tree->nodes[top.parent].depth + 1};
    size_t first = builder->stack.count;
    for (size_t i = 0; i < builder->group.count; i++) {
        struct pending member = builder->group.items[i];
        tree->node_of[member.side][member.node] = position;
        push_siblings(builder, member.side,
                      builder->profiles[member.side]->nodes.items[member.node].first_child,
                      position);
    }
    sort_from(builder, first);
}

void call_tree_build(struct call_tree *tree, const struct profile *const profiles[SIDE_COUNT],
                     struct name_list *names)
{
    *tree = (struct call_tree){0};
    struct builder builder = {profiles, .tree = tree};
    size_t most = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (profiles[side]) {
            mark_used(&builder, side, names);
            most += profiles[side]->nodes.count;
        }
    }
    rank_names(&builder, names);
    tree->nodes = xcalloc(most, sizeof(struct call_node));
    for (enum side side = 0; side < SIDE_COUNT; side++)
        if (profiles[side])
            push_siblings(&builder, side, profile_first_root(profiles[side]), NONE);
    sort_from(&builder, 0);
    while (builder.stack.count > 0)
        place_next(&builder);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(builder.ranks[side]);
    free(builder.names);
    free(builder.stack.items);
    free(builder.group.items);
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(tree->node_of[side]);
}
