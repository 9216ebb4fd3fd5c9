/* What stays allocated, stack by stack.
 *
 * A leak and a cache both hold memory at the end. Their history tells them apart: a leak
 * reaches a new high in phase after phase, and a cache stops once it is full. A search for
 * unreachable blocks tells for sure.
 */
#pragma once

#include "model/profile.h"

enum trend {
    TREND_STEADY,  /* rose in one phase at most */
    TREND_GREW,    /* rose in several, but not in the last */
    TREND_GROWING, /* rose in several, and in the last */
};

struct leak_level {
    uint32_t phase; /* a position in leaks.phases */
    double live;    /* divided */
};

struct leak {
    uint32_t node;
    double live, blocks; /* at the end; divided */
    double growth;       /* the mean rise in a phase since it first held anything; divided */
    bool is_mapping;     /* its figures are of mapped bytes */
    double lost;         /* at the last search; divided. NAN if there was none. */
    const char *held_by; /* what holds most of the rest, or NULL */
    enum trend trend;
    size_t rises;
    VECTOR(struct leak_level) levels; /* in order; only the phases in which it held anything */
};

struct leaks {
    VECTOR(struct leak) all; /* the likeliest leaks first */
    uint32_t *phases;
    size_t phase_count;
    bool has_lost, has_mappings;
};

/* For live bytes, it lists the mappings too. */
struct leaks leaks_find(struct measure live);
void leaks_free(struct leaks *leaks);
