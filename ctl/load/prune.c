#include "load/prune.h"

#include <regex.h>
#include <string.h>

#include "model/names.h"

enum { PATTERN_MAX = 8192, ALTERNATIVES_MAX = 256, OPERATORS_MAX = 8, NESTING_MAX = 4 };

/* Returns the end of the alternative at `at`, or NULL if it is not simple. The pattern comes from a
 * file, and the C library can take exponential time and memory for repeated groups, repeated
 * repeats, counts, back-references, or many wildcards. */
static const char *skip_simple_alternative(const char *at)
{
    int depth = 0, operators = 0;
    for (char last = '('; *at && (*at != '|' || depth > 0); at++) {
        char current = *at;
        at += current == '\\';
        if (current == '\\' && (!*at || !strchr(".[]()*+?{}|^$\\", *at)))
            return NULL;
        at = current != '[' ? at : at[1] ? strchr(at + 2, ']') : NULL;
        if (!at)
            return NULL;
        if (strchr("*+?", current) && (strchr("*+?(|", last) || (last == ')' && current != '?')))
            return NULL;
        depth += (current == '(') - (current == ')');
        operators += strchr("*+?.[^$", current) != NULL;
        if (current == '{' || depth < 0 || depth > NESTING_MAX || operators > OPERATORS_MAX)
            return NULL;
        last = current;
    }
    return at;
}

static bool mark_whole_names(const struct profile *profile, const char *pattern, bool *marks,
                             bool mark)
{
    if (strlen(pattern) > PATTERN_MAX)
        return false;
    for (int count = 0; *pattern; count++) {
        const char *end = count < ALTERNATIVES_MAX ? skip_simple_alternative(pattern) : NULL;
        regex_t regex;
        if (!end || regcomp(&regex, intern_format("^(%.*s)$", (int)(end - pattern), pattern),
                            REG_EXTENDED | REG_NOSUB) != 0)
            return false;
        for (size_t i = 0; i < profile->functions.count; i++)
            if (regexec(&regex, name_stem(profile->functions.items[i].name), 0, NULL, 0) == 0)
                marks[i] = mark;
        regfree(&regex);
        pattern = end + (*end == '|');
    }
    return true;
}

void profile_prune(struct profile *profile)
{
    if (!profile->drop_frames || !profile->drop_frames[0])
        return;
    AUTO_FREE bool *dropped = xcalloc(profile->functions.count, sizeof(bool));
    if (!mark_whole_names(profile, profile->drop_frames, dropped, true) ||
        !mark_whole_names(profile, profile->keep_frames, dropped, false)) {
        profile_note(profile,
                     "The file's pattern of frames to drop is not understood, so all are kept.");
        return;
    }
    /* By node: where its stack ends. Frames outside the outermost one to keep are left alone. */
    AUTO_FREE uint32_t *end = id_array(profile->nodes.count);
    for (size_t i = 0; i < profile->nodes.count; i++) {
        uint32_t parent = profile->nodes.items[i].parent;
        uint32_t above = parent == NONE ? NONE : end[parent];
        end[i] = above != NONE && above != parent            ? above
                 : dropped[node_frame(profile, i)->function] ? above
                                                             : i;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t *node = &profile->samples.items[i].node;
        *node = end[*node] == NONE ? *node : end[*node];
    }
}
