#include "unwind/stacks.h"

#include "unwind/tables.h"
#include "util/chunks.h"

enum { FIRST_INDEX_BITS = 10 };

struct node *node_chunks[NODES_MAX / NODE_CHUNK];
static _Atomic uint32_t count;

/* The nodes that stacks_intern() has made, as a hash table. */
static struct index {
    uint32_t *places;
    unsigned bits;
    size_t used;
} interned;

void stacks_begin(void)
{
    count = NODE_FIRST;
    interned = (struct index){0};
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

static uint32_t *place_for(const struct index *index, struct node node)
{
    size_t mask = ((size_t)1 << index->bits) - 1;
    for (size_t i = spread((uint64_t)node.parent << 32 | node.location, index->bits);; i++) {
        uint32_t *place = &index->places[i & mask];
        if (!*place || (stacks_node(*place)->parent == node.parent &&
                        stacks_node(*place)->location == node.location))
            return place;
    }
}

static bool index_make_room(void)
{
    size_t capacity = interned.places ? (size_t)1 << interned.bits : 0;
    if (interned.used < capacity / 2)
        return true;
    struct index grown = {NULL, capacity ? interned.bits + 1 : FIRST_INDEX_BITS, interned.used};
    grown.places = pages_map_dense(sizeof(*grown.places) << grown.bits);
    if (!grown.places)
        return false;
    for (size_t i = 0; i < capacity; i++)
        if (interned.places[i])
            *place_for(&grown, *stacks_node(interned.places[i])) = interned.places[i];
    pages_unmap(interned.places, capacity * sizeof(*interned.places));
    interned = grown;
    return true;
}

static uint32_t intern_node(struct node node)
{
    if (!index_make_room())
        return NODE_NONE;
    uint32_t *place = place_for(&interned, node), next = count;
    if (*place || next == NODES_MAX ||
        !chunk_ensure(node_chunks, next / NODE_CHUNK, NODE_CHUNK * sizeof(struct node)))
        return *place;
    node_chunks[next / NODE_CHUNK][next % NODE_CHUNK] = node;
    interned.used++;
    count = next + 1;
    return *place = next;
}

uint32_t stacks_intern(struct backtrace trace)
{
    if (unloading_in_progress()) {
        modules_refresh();
        rules_forget_unloaded();
    }
    if (!tables_lock())
        return NODE_NONE;
    bool truncated = trace.truncated || trace.depth > DEPTH_MAX;
    uint32_t node = truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT;
    for (size_t i = trace.depth < DEPTH_MAX ? trace.depth : DEPTH_MAX;
         node != NODE_NONE && i-- > 0;) {
        uint32_t location;
        if (!locations_enter(trace.addresses[i], &location))
            node = NODE_NONE;
        else if (location != LOCATION_HIDDEN)
            node = intern_node((struct node){node, location});
    }
    tables_unlock();
    return node;
}
