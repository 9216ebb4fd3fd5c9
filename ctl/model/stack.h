/* Builds stacks in a profile's tree. A stack usually shares its outer part with the one before it,
 * and that part then costs no look-up. */
#pragma once

#include "model/profile.h"

enum { STACK_DEPTH_MAX = 100000 };

/* Zero it, and push frames, innermost first. */
struct stack_builder {
    VECTOR(uint32_t) frames;
    VECTOR(uint32_t) previous; /* nodes, outermost first */
};

/* Returns the innermost node, and empties the builder for the next stack. */
uint32_t stack_finish(struct stack_builder *builder, struct profile *profile);
void stack_builder_free(struct stack_builder *builder);

/* The same for a reader that can tell from the bytes in its file how much two stacks share. */
struct stack_step {
    uint32_t size; /* of the bytes up to and with this frame, from the outermost on */
    uint32_t node;
};

NAMED_VECTOR(stack_path, struct stack_step);

/* Keeps the steps that lie within `shared` bytes, and returns the last; {0, NONE} if none does. */
static inline struct stack_step stack_path_cut(struct stack_path *path, size_t shared)
{
    while (path->count > 0 && path->items[path->count - 1].size > shared)
        path->count--;
    return path->count > 0 ? path->items[path->count - 1] : (struct stack_step){0, NONE};
}

/* By frame: its function. Unlike the frames, this fits in a cache. The caller frees it. */
uint32_t *frame_functions(const struct profile *profile) NEVER_NULL;

/* By node: whether a caller has the same function. With `keys`, by node, it compares those instead;
 * each is a function or NONE. The caller frees the marks. */
bool *tree_mark_recursive(const struct profile *profile, const uint32_t *keys) NEVER_NULL;

/* By node: the values of its own samples. The caller frees them. */
double *tree_self_values(const struct profile *profile, const double *sample_values) NEVER_NULL;

/* Turns those, in place, into the values of each node with all below it. */
void tree_accumulate(const struct profile *profile, double *node_values);

/* By node: whether it or a caller is one of the marked functions. The caller frees them. */
bool *tree_mark_under(const struct profile *profile, const bool *functions) NEVER_NULL;
