/* The stacks of one or two profiles as one tree of function names: what a flame graph shows.
 *
 * Nodes are in preorder, and siblings in the order of their names.
 */
#pragma once

#include "model/profile.h"

/* Numbers the functions of any number of profiles, matching them by name. Zero it to begin with. */
struct name_list {
    VECTOR(struct function) functions;
    struct id_map ids;
};

uint32_t name_list_id(struct name_list *names, const struct function *function);
void name_list_free(struct name_list *names);

enum side { SIDE_NEW, SIDE_BASELINE, SIDE_COUNT };

struct call_node {
    uint32_t parent; /* NONE for an outermost one */
    uint32_t name, depth;
};

struct call_tree {
    struct call_node *nodes;
    size_t count;
    uint32_t *node_of[SIDE_COUNT]; /* by a profile's node; NONE where no sample is under it */
};

/* The baseline may be NULL. */
void call_tree_build(struct call_tree *tree, const struct profile *const profiles[SIDE_COUNT],
                     struct name_list *names);
void call_tree_free(struct call_tree *tree);
