/* What a table of functions needs to know of their callers and callees to be easy to read. */
#pragma once

#include "analyze/functions.h"

struct row_context {
    /* It has no cost of its own, and only starts the program's code or hands all to one callee. */
    bool passes_through;
    /* For code with no name: the nearest caller that has one, by the costliest calls; or NULL. */
    const struct function *named_caller;
};

/* `costs` and the result are by function. The caller frees the result. */
struct row_context *row_contexts(struct measure measure,
                                 const struct function_cost *costs) NEVER_NULL;
