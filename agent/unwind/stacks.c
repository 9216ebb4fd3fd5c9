#include "unwind/stacks.h"

#include "util/chunks.h"

struct node *node_chunks[NODES_MAX / NODE_CHUNK];
static _Atomic uint32_t count;

void stacks_begin(void)
{
    count = NODE_FIRST;
}

uint32_t stacks_node_count(void)
{
    return count;
}

uint32_t stacks_add(struct walker *walker)
{
    struct frame *innermost = &walker->frames[walker->innermost], *frame = innermost;
    walker->frames[DEPTH_MAX].node = walker->truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT;
    while (frame->node == NODE_NONE)
        frame++;

    uint32_t next = count, last = next + (frame - innermost);
    if (last >= NODES_MAX ||
        !chunk_ensure(node_chunks, next / NODE_CHUNK, NODE_CHUNK * sizeof(struct node)) ||
        !chunk_ensure(node_chunks, last / NODE_CHUNK, NODE_CHUNK * sizeof(struct node)))
        return NODE_NONE;
    uint32_t node = frame->node;
    while (frame-- != innermost) {
        if (frame->location != LOCATION_HIDDEN) {
            node_chunks[next / NODE_CHUNK][next % NODE_CHUNK] =
                (struct node){node, frame->location};
            node = next++;
        }
        frame->node = node;
    }
    atomic_store_explicit(&count, next, memory_order_release);
    return node;
}
