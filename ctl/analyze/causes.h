/* Why a function's cost changed, in words, where the profiles show it. */
#pragma once

#include "analyze/diff.h"

struct causes;

struct causes *causes_new(struct measure before, struct measure after) NEVER_NULL;
void causes_free(struct causes *causes);

struct cause {
    const char *text;  /* empty if there is none */
    const char *place; /* "shade.rs:8", or empty */
    bool is_inlining;  /* which holds whether or not the function's own cost changed */
};

/* The function is given by its position in each profile, or NONE where it is absent. */
struct cause causes_explain(const struct causes *causes, uint32_t before, uint32_t after,
                            struct change change);
