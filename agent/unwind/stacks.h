/* The stacks of all profilers, as a tree: a node is a location and the node of its caller.
 *
 * There are two ways in. stacks_add() is the fast one: it shares the outer nodes that the walker
 * still knows and searches for no more, so equal stacks may have different nodes, and they stay for
 * ever. Interned stacks share all that they can, and are reclaimed when they fall out of use.
 */
#pragma once

#include "unwind/unwinder.h"
#include "unwind/walk.h"

enum { NODE_NONE, NODE_WHOLE_ROOT, NODE_TRUNCATED_ROOT, NODE_FIRST };
enum { NODE_CHUNK = 1 << 18, NODES_MAX = 1 << 26 };

struct node {
    uint32_t parent;
    uint32_t location;
};

extern HIDDEN struct node *node_chunks[NODES_MAX / NODE_CHUNK];

void stacks_begin(void);

/* Enters the walker's stack. Returns NODE_NONE if the table is full. */
uint32_t stacks_add(struct walker *walker);

/* Enters a stack so that equal stacks get the same node. It takes tables_lock(), and returns
 * NODE_NONE if that fails or the table is full. */
uint32_t stacks_intern(struct backtrace trace);

/* A stack of one function, known by its first address; or for 0, a stack without frames. */
static inline uint32_t stacks_intern_routine(uintptr_t routine)
{
    uintptr_t address = routine + 1;
    return routine ? stacks_intern((struct backtrace){.addresses = &address, .depth = 1})
                   : NODE_WHOLE_ROOT;
}

/* The same as stacks_intern() for the walker's stack, under tables_lock(). */
uint32_t stacks_intern_walked(const struct walker *walker);

/* Both are used under tables_lock(), once for each span. An interned stack lasts through two calls
 * of the second after it was last interned or kept. */
void stacks_keep(uint32_t node);
void stacks_reclaim(void);

uint32_t stacks_node_count(void);

ALWAYS_INLINE const struct node *stacks_node(uint32_t node)
{
    return &node_chunks[node / NODE_CHUNK][node % NODE_CHUNK];
}
