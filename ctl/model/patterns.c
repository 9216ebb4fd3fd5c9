#include "model/patterns.h"

#include <string.h>

#include "model/names.h"

int pattern_compile(regex_t *regex, const char *pattern, int flags)
{
    int error = regcomp(regex, pattern, REG_EXTENDED | flags);
    if (error == 0)
        return 0;
    char cause[128];
    regerror(error, regex, cause, sizeof(cause));
    return fail("\"%s\" is not a regular expression: %s", pattern, cause);
}

bool pattern_is_valid(const char *pattern)
{
    regex_t regex;
    if (pattern_compile(&regex, pattern, REG_NOSUB) < 0)
        return false;
    regfree(&regex);
    return true;
}

/* The name without its parameters is tried too, so that "^parse$" finds "parse(char const*)". */
static bool matches_spelling(const regex_t *regex, const char *pattern, const char *name)
{
    if (regexec(regex, name, 0, NULL, 0) == 0 || strcmp(pattern, name) == 0)
        return true;
    const char *stem = name_stem(name);
    return stem != name && (regexec(regex, stem, 0, NULL, 0) == 0 || strcmp(pattern, stem) == 0);
}

/* Tables for people abbreviate names, and a name pasted from one must match too. */
static bool matches(const regex_t *regex, const char *pattern, const char *name)
{
    return matches_spelling(regex, pattern, name) ||
           (strstr(name, "std::") && matches_spelling(regex, pattern, name_abbreviate(name)));
}

size_t pattern_mark(const struct profile *profile, const char *pattern, bool *marks)
{
    regex_t regex;
    if (pattern_compile(&regex, pattern, REG_NOSUB) < 0)
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count; i++) {
        if (matches(&regex, pattern, profile->functions.items[i].name)) {
            marks[i] = true;
            count++;
        }
    }
    regfree(&regex);
    return count;
}

bool *patterns_mark(const struct profile *profile, const struct word_list *patterns)
{
    bool *marks = xcalloc(profile->functions.count, sizeof(*marks));
    for (size_t i = 0; i < patterns->count; i++)
        pattern_mark(profile, patterns->items[i], marks);
    return marks;
}
