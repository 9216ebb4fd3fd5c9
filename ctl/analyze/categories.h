/* Categories: parts of the program, named by the user, each with the cost of all that it calls. */
#pragma once

#include "analyze/functions.h"
#include "analyze/quality.h"
#include "model/patterns.h"

/* "NAME=REGEX". "$1" to "$9" in the name stand for the groups, and give a category for each. */
struct category_rule {
    const char *name, *pattern;
};

NAMED_VECTOR(category_rules, struct category_rule);

/* Returns 0, or -1 with a message. */
int category_rule_add(struct category_rules *rules, const char *text);

struct category {
    const char *name;
    struct function_cost cost;
    const char *entries; /* the functions by which it is entered, costliest first */
    const char *brief_entries;
};

NAMED_VECTOR(categories, struct category); /* costliest first */

/* Adds a sentence for each rule that matches nothing. The caller frees the items. */
struct categories categories_compute(struct measure measure, const struct category_rules *rules,
                                     struct sentences *sentences);
