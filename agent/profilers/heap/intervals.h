/* Ranges of addresses that don't overlap, each with a site. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct interval {
    uintptr_t start, end;
    uint32_t site;
};

/* Zero it to begin with. The highest comes first, since the kernel hands out addresses downward. */
struct intervals {
    struct interval *items;
    size_t count, capacity;
};

typedef void interval_visitor(struct interval removed);

/* Takes out whatever lies in a range, and visits each piece. */
void intervals_remove(struct intervals *intervals, uintptr_t start, uintptr_t end,
                      interval_visitor *visit);

/* The range must be free. Returns false if there is no memory. */
bool intervals_add(struct intervals *intervals, struct interval interval);
