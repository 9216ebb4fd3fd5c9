#include "cmd/settings.h"

#include <stdlib.h>
#include <string.h>

struct suffix {
    const char *name;
    double scale;
};

static const struct suffix size_suffixes[] = {
    {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
    {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
    {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {0}};
static const struct suffix time_suffixes[] = {{"", 1},   {"ms", 1e-3}, {"s", 1},
                                              {"m", 60}, {"h", 3600},  {0}};
static const struct suffix no_suffix[] = {{"", 1}, {0}};

static const struct grammar {
    const char *digits;
    const struct suffix *suffixes;
    double lowest, highest;
    const char *expected;
} grammars[] = {
    [SETTING_HEAP] = {"0123456789.", size_suffixes, 1, 0x1p40,
                      "exact, sampled, or a sampling gap such as 256K"},
    [SETTING_HZ] = {"0123456789", no_suffix, 1, 1e6, "a rate from 1 to 1000000 samples a second"},
    [SETTING_TIME] = {"0123456789.", time_suffixes, 0.01, 1e9,
                      "a time of 10ms or more, such as 10s, 5m or 1h"},
    [SETTING_SIZE] = {"0123456789.", size_suffixes, 1, 0x1p62, "a size such as 512M or 2G"},
};

static bool fits(const struct grammar *grammar, const char *text)
{
    char *rest;
    double number = strtod(text, &rest);
    if (rest != text + strspn(text, grammar->digits))
        return false;
    for (const struct suffix *suffix = grammar->suffixes; suffix->name; suffix++)
        if (strcasecmp(rest, suffix->name) == 0)
            return number * suffix->scale >= grammar->lowest &&
                   number * suffix->scale <= grammar->highest;
    return false;
}

bool setting_check(const struct call *call, const char *flag, enum setting_kind kind)
{
    const char *value = call_value(call, flag);
    if (!value || fits(&grammars[kind], value))
        return true;
    if (kind == SETTING_HEAP && (!strcasecmp(value, "exact") || !strcasecmp(value, "sampled")))
        return true;
    call_error(call, "--%s takes %s, not \"%s\"", flag, grammars[kind].expected, value);
    return false;
}
