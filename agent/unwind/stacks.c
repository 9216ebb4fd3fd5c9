#include "unwind/stacks.h"

#include "os/slow_path.h"
#include "unwind/tables.h"
#include "util/chunks.h"
#include "util/compiler.h"

enum { FIRST_INDEX_BITS = 10, SPANS_KEPT = 2 };

struct node *node_chunks[NODES_MAX / NODE_CHUNK] LARGE;
static _Atomic uint32_t count;

struct place {
    uint32_t node, last_span;
};

/* The interned nodes, as a hash table. */
static struct index {
    struct place *places;
    size_t capacity, used;
} interned;

static uint32_t span;
static uint32_t first_free; /* reclaimed nodes are linked by their parents */

void stacks_begin(void)
{
    count = NODE_FIRST;
    interned = (struct index){0};
    first_free = NODE_NONE;
}

uint32_t stacks_node_count(void)
{
    return count;
}

static void set_node(uint32_t number, struct node node)
{
    node_chunks[number / NODE_CHUNK][number % NODE_CHUNK] = node;
}

static void map_chunk(void *index)
{
    if (!tables_lock())
        return;
    chunk_ensure(node_chunks, (size_t)index, NODE_CHUNK * sizeof(struct node));
    tables_unlock();
}

ALWAYS_INLINE bool has_chunk(uint32_t node)
{
    size_t index = node / NODE_CHUNK;
    if (UNLIKELY(!__atomic_load_n(&node_chunks[index], __ATOMIC_ACQUIRE)))
        slow_path_call(map_chunk, (void *)index);
    return __atomic_load_n(&node_chunks[index], __ATOMIC_ACQUIRE);
}

/* Returns the first of so many new nodes, or NODE_NONE. */
ALWAYS_INLINE uint32_t reserve(uint32_t wanted)
{
    if (count + wanted >= NODES_MAX)
        return NODE_NONE;
    uint32_t first = atomic_fetch_add(&count, wanted), end = first + wanted;
    return end < NODES_MAX && has_chunk(first) && has_chunk(end) ? first : NODE_NONE;
}

uint32_t stacks_add(struct walker *walker)
{
    struct frame *innermost = walker->innermost, *frame = innermost;
    walk_root(walker)->node = walker->truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT;
    while (frame->node == NODE_NONE)
        frame++;

    uint32_t next = reserve(frame - innermost), node = frame->node;
    if (next == NODE_NONE)
        return NODE_NONE;
    while (frame-- != innermost) {
        if (frame->location != LOCATION_HIDDEN) {
            set_node(next, (struct node){node, frame->location});
            node = next++;
        }
        frame->node = node;
    }
    return node;
}

static struct place *place_for(const struct index *index, struct node node)
{
    for (size_t i = spread((uint64_t)node.parent << 32 | node.location, 32);; i++) {
        struct place *place = &index->places[i & (index->capacity - 1)];
        if (!place->node || (stacks_node(place->node)->parent == node.parent &&
                             stacks_node(place->node)->location == node.location))
            return place;
    }
}

static bool is_in_use(const struct place *place)
{
    return place->node && span - place->last_span <= SPANS_KEPT;
}

/* Leaves out the nodes that have fallen out of use, and frees them. */
static bool rebuild_index(size_t room)
{
    struct index index = {.capacity = 1 << FIRST_INDEX_BITS};
    while (index.capacity < 3 * room)
        index.capacity *= 2;
    index.places = pages_map_dense(index.capacity * sizeof(struct place));
    if (!index.places)
        return false;
    for (const struct place *old = interned.places; old < interned.places + interned.capacity;
         old++) {
        if (is_in_use(old)) {
            *place_for(&index, *stacks_node(old->node)) = *old;
            index.used++;
        } else if (old->node) {
            set_node(old->node, (struct node){.parent = first_free});
            first_free = old->node;
        }
    }
    pages_unmap(interned.places, interned.capacity * sizeof(struct place));
    interned = index;
    return true;
}

static uint32_t intern_node(uint32_t parent, uint32_t location)
{
    if (parent == NODE_NONE || location == LOCATION_HIDDEN)
        return parent;
    if (interned.used >= interned.capacity / 2 && !rebuild_index(interned.used))
        return NODE_NONE;
    struct node node = {parent, location};
    struct place *place = place_for(&interned, node);
    place->last_span = span;
    if (place->node)
        return place->node;
    place->node = first_free ? first_free : reserve(1);
    if (first_free)
        first_free = stacks_node(first_free)->parent;
    if (place->node) {
        set_node(place->node, node);
        interned.used++;
    }
    return place->node;
}

uint32_t stacks_intern(struct backtrace trace)
{
    if (!tables_lock())
        return NODE_NONE;
    size_t depth = trace.depth < DEPTH_MAX ? trace.depth : DEPTH_MAX;
    uint32_t node = trace.truncated || depth < trace.depth ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT;
    for (uint32_t location; depth-- > 0;)
        node = locations_enter(trace.addresses[depth], &location) ? intern_node(node, location)
                                                                  : NODE_NONE;
    tables_unlock();
    return node;
}

uint32_t stacks_intern_walked(const struct walker *walker)
{
    uint32_t node = walker->truncated ? NODE_TRUNCATED_ROOT : NODE_WHOLE_ROOT;
    for (const struct frame *frame = walk_root(walker); frame != walker->innermost;)
        node = intern_node(node, (--frame)->location);
    return node;
}

void stacks_keep(uint32_t node)
{
    for (; node >= NODE_FIRST; node = stacks_node(node)->parent) {
        struct place *place = place_for(&interned, *stacks_node(node));
        if (place->last_span == span)
            return;
        place->last_span = span;
    }
}

void stacks_reclaim(void)
{
    size_t location_count = locations_count(), used = 0;
    bool *is_used = interned.used ? pages_map(location_count) : NULL;
    if (!is_used)
        return;
    span++;
    for (size_t i = 0; i < interned.capacity; i++) {
        if (is_in_use(&interned.places[i])) {
            is_used[stacks_node(interned.places[i].node)->location] = true;
            used++;
        }
    }
    if (used == interned.used || rebuild_index(used))
        rules_reclaim(is_used);
    pages_unmap(is_used, location_count);
}
