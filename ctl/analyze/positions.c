#include "analyze/positions.h"

#include <stdlib.h>
#include <string.h>

static struct position_cost position_of(const struct frame *frame, bool by_address)
{
    if (by_address)
        return (struct position_cost){intern(""), 0, frame->module, frame->address,
                                      .function = frame->function};
    return (struct position_cost){frame->line ? frame->file : intern(""), frame->line, NONE,
                                  .function = frame->function};
}

static int compare_positions(const void *left, const void *right)
{
    const struct position_cost *a = left, *b = right;
    if (a->function != b->function)
        return ORDER(a->function, b->function);
    if (a->file != b->file)
        return strcmp(a->file, b->file);
    return ORDER(a->module, b->module) ?: ORDER(a->address, b->address) ?: ORDER(a->line, b->line);
}

/* Whether a recursive call has come by the same position before. */
static bool is_repeated(const struct profile *profile, uint32_t node, bool by_address)
{
    const struct frame *own = node_frame(profile, node);
    while ((node = profile->nodes.items[node].parent) != NONE) {
        const struct frame *outer = node_frame(profile, node);
        if (outer->function == own->function &&
            (by_address ? outer->address == own->address
                        : outer->line == own->line && outer->file == own->file))
            return true;
    }
    return false;
}

static struct position_costs gather(const struct profile *profile, uint32_t function,
                                    const double *node_self, const double *node_total,
                                    bool by_address)
{
    struct position_costs costs = {0};
    for (size_t node = 0; node < profile->nodes.count; node++) {
        if ((function != EVERY_FUNCTION && node_frame(profile, node)->function != function) ||
            node_total[node] == 0)
            continue;
        struct position_cost cost = position_of(node_frame(profile, node), by_address);
        cost.self = node_self[node] / profile->per;
        cost.total = is_repeated(profile, node, by_address) ? 0 : node_total[node] / profile->per;
        VECTOR_PUSH(costs, cost);
    }
    if (costs.count == 0)
        return costs;
    qsort(costs.items, costs.count, sizeof(*costs.items), compare_positions);
    struct position_cost *last = costs.items;
    for (const struct position_cost *next = last + 1; next < costs.items + costs.count; next++) {
        if (compare_positions(last, next) != 0) {
            *++last = *next;
        } else {
            last->self += next->self;
            last->total += next->total;
        }
    }
    costs.count = last - costs.items + 1;
    return costs;
}

struct position_costs costs_by_line(const struct profile *profile, uint32_t function,
                                    const double *node_self, const double *node_total)
{
    return gather(profile, function, node_self, node_total, false);
}

struct position_costs costs_by_address(const struct profile *profile, uint32_t function,
                                       const double *node_self, const double *node_total)
{
    AUTO_FREE double *with_inlined = xcalloc(profile->nodes.count, sizeof(double));
    for (size_t node = profile->nodes.count; node-- > 0;) {
        uint32_t parent = profile->nodes.items[node].parent;
        const struct frame *frame = node_frame(profile, node);
        with_inlined[node] += node_self[node];
        if (frame->inlined && parent != NONE && frame->function != function)
            with_inlined[parent] += with_inlined[node];
    }
    return gather(profile, function, with_inlined, node_total, true);
}
