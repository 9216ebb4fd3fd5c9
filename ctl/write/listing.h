/* A function's source or machine code as a table, with the costs beside it. */
#pragma once

#include <sys/stat.h>

#include "analyze/positions.h"
#include "symbol/symbolizer.h"
#include "write/table.h"

struct listing {
    struct measure measure;
    const struct function *function;
    const struct position_costs *costs;
    struct symbolizer *symbolizer;
    const char *source_folder; /* or NULL */
    bool with_context;         /* also rows that have no cost, as people need and scripts don't */
    struct table *table;
    struct sentences *notes;
};

/* Each appends rows, and first the columns if the table has none. Returns 0, or -1 with a message.
 */
int listing_add_source(const struct listing *listing);
int listing_add_instructions(const struct listing *listing);

/* Where a source file that a profile names may be read, or NULL. `source_folder` may be NULL. */
const char *listing_find_source(const char *path, const char *source_folder, struct stat *status);

/* For those two: the columns and the cells that each row begins with. `cost` may be NULL. */
void listing_add_cost_columns(const struct listing *listing);
void listing_add_cost(const struct listing *listing, const struct position_cost *cost);
