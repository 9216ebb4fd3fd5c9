#include "analyze/categories.h"

#include <stdlib.h>
#include <string.h>

#include "model/names.h"
#include "model/stack.h"

enum { GROUPS = 10, BRIEF_ENTRIES = 3, ENTRIES_MAX = 100 };

struct member {
    const char *category;
    uint32_t function; /* NONE keeps a place for a category with no members */
};

NAMED_VECTOR(members, struct member);

static int highest_group(const char *name)
{
    int highest = 0;
    for (const char *at = strchr(name, '$'); at; at = strchr(at + 1, '$'))
        if (at[1] > '0' + highest && at[1] <= '9')
            highest = at[1] - '0';
    return highest;
}

int category_rule_add(struct category_rules *rules, const char *text)
{
    const char *equals = strchr(text, '='), *name_end = equals;
    while (name_end && name_end > text && strchr(" \t", name_end[-1]))
        name_end--;
    const char *pattern = equals ? equals + 1 + strspn(equals + 1, " \t") : "";
    if (name_end == text || !pattern[0])
        return fail("a category is NAME=REGEX, not \"%s\"", intern_printable(text));
    struct category_rule rule = {intern_span(text, name_end - text), intern(pattern)};
    regex_t regex;
    if (pattern_compile(&regex, rule.pattern, 0) < 0)
        return -1;
    size_t groups = regex.re_nsub;
    regfree(&regex);
    if ((size_t)highest_group(rule.name) > groups)
        return fail("the category \"%s\" uses $%d, but \"%s\" has no such group", rule.name,
                    highest_group(rule.name), rule.pattern);
    VECTOR_PUSH(*rules, rule);
    return 0;
}

/* A group that ends within brackets has matched a template argument, not the function itself. */
static bool is_balanced(const char *text)
{
    int depth = 0;
    for (const char *at = text; *at; at++)
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
    return depth <= 0 || strstr(text, "operator<");
}

/* The category that a rule with groups gives a function, or NULL. */
static const char *expand(const regex_t *regex, const char *pattern, const char *function)
{
    regmatch_t groups[GROUPS];
    if (regexec(regex, function, 0, NULL, 0) != 0 ||
        regexec(regex, function, GROUPS, groups, 0) != 0)
        return NULL;
    const char *name = "";
    for (const char *at = pattern; *at;) {
        bool is_group = at[0] == '$' && at[1] >= '1' && at[1] <= '9';
        regmatch_t group = groups[is_group ? at[1] - '0' : 0];
        size_t length = is_group ? 2 : 1 + strcspn(at + 1, "$");
        const char *piece = !is_group ? intern_span(at, length)
                            : group.rm_so >= 0
                                ? intern_span(function + group.rm_so, group.rm_eo - group.rm_so)
                                : "";
        if (is_group && !is_balanced(piece))
            return NULL;
        name = intern_format("%s%s", name, piece);
        at += length;
    }
    return name;
}

static void find_members(const struct profile *profile, const struct category_rule *rule,
                         struct members *members)
{
    if (highest_group(rule->name) == 0) {
        AUTO_FREE bool *marks = xcalloc(profile->functions.count, sizeof(bool));
        pattern_mark(profile, rule->pattern, marks);
        for (size_t i = 0; i < profile->functions.count; i++)
            if (marks[i])
                VECTOR_PUSH(*members, (struct member){rule->name, i});
        return;
    }
    regex_t regex;
    if (pattern_compile(&regex, rule->pattern, 0) < 0)
        return;
    for (size_t i = 0; i < profile->functions.count; i++) {
        const char *function = profile->functions.items[i].name, *stem = name_stem(function);
        const char *name = expand(&regex, rule->name, stem);
        name = name || stem == function ? name : expand(&regex, rule->name, function);
        if (name)
            VECTOR_PUSH(*members, (struct member){name, i});
    }
    regfree(&regex);
}

/* By function: whether it is a member that is reached from outside the category. */
static bool *find_entries(const struct profile *profile, const bool *marks)
{
    bool *entries = xcalloc(profile->functions.count, sizeof(bool));
    AUTO_FREE bool *under = tree_mark_under(profile, marks);
    AUTO_FREE bool *called = xcalloc(profile->functions.count, sizeof(bool));
    for (size_t i = 0; i < profile->edges.count; i++) {
        const struct edge *edge = &profile->edges.items[i];
        uint32_t callee = node_frame(profile, profile->routines.items[edge->callee].node)->function;
        called[callee] = true;
        entries[callee] |= marks[callee] && !under[edge->node];
    }
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent,
                 function = node_frame(profile, i)->function;
        entries[function] |=
            marks[function] && (parent == NONE ? !called[function] : !under[parent]);
    }
    return entries;
}

static void list_entries(const struct profile *profile, const bool *marks,
                         const struct function_cost *sorted, size_t count,
                         struct category *category)
{
    AUTO_FREE bool *entries = find_entries(profile, marks);
    size_t listed = 0;
    category->entries = category->brief_entries = intern("");
    for (size_t i = 0; i < count; i++) {
        if (!entries[sorted[i].function - profile->functions.items])
            continue;
        const char *name = sorted[i].function->name, *separator = listed++ ? ", " : "";
        if (listed <= ENTRIES_MAX)
            category->entries = intern_format("%s%s%s", category->entries, separator, name);
        if (listed <= BRIEF_ENTRIES)
            category->brief_entries =
                intern_format("%s%s%s", category->brief_entries, separator, name_stem(name));
    }
    if (listed > BRIEF_ENTRIES)
        category->brief_entries =
            intern_format("%s and %zu more", category->brief_entries, listed - BRIEF_ENTRIES);
}

static int compare_members(const void *left, const void *right)
{
    return strcmp(((const struct member *)left)->category,
                  ((const struct member *)right)->category);
}

static int compare_categories(const void *left, const void *right)
{
    const struct category *a = left, *b = right;
    return ORDER(b->cost.total, a->cost.total) ?: strcmp(a->name, b->name);
}

struct categories categories_compute(struct measure measure, const struct category_rules *rules,
                                     struct sentences *sentences)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE_ITEMS struct members members = {0};
    for (size_t i = 0; i < rules->count; i++) {
        size_t before = members.count;
        find_members(profile, &rules->items[i], &members);
        if (members.count == before) {
            sentences_add(sentences, "The category \"%s\" matches no function: %s",
                          rules->items[i].name, rules->items[i].pattern);
            VECTOR_PUSH(members, (struct member){rules->items[i].name, NONE});
        }
    }
    struct categories categories = {0};
    if (members.count == 0)
        return categories;
    VECTOR_SORT(members, compare_members);

    AUTO_FREE struct function_cost *costs = function_costs(measure, EVERY_PHASE);
    size_t cost_count = function_costs_sort(costs, profile->functions.count, ORDER_BY_TOTAL);
    for (size_t i = 0; i < members.count;) {
        struct category category = {.name = members.items[i].category};
        AUTO_FREE bool *marks = xcalloc(profile->functions.count, sizeof(bool));
        for (; i < members.count && members.items[i].category == category.name; i++)
            if (members.items[i].function != NONE)
                marks[members.items[i].function] = true;
        category.cost = functions_joint_cost(measure, marks);
        list_entries(profile, marks, costs, cost_count, &category);
        VECTOR_PUSH(categories, category);
    }
    VECTOR_SORT(categories, compare_categories);
    return categories;
}
