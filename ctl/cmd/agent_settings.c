#include "cmd/agent_settings.h"

#include <stdlib.h>
#include <string.h>

#include "units.h"

static const struct setting_unit no_units[] = {{"", 1}, {0}};

static const struct grammar {
    const char *digits;
    const struct setting_unit *units;
    double lowest, highest;
    const char *expected;
} grammars[] = {
    [SETTING_HEAP] = {"0123456789.", size_units, 1, 0x1p40,
                      "exact, sampled, or a sampling gap such as 256K"},
    [SETTING_HZ] = {"0123456789", no_units, 1, 1e6, "a rate from 1 to 1000000 samples a second"},
    [SETTING_TIME] = {"0123456789.", time_units, 1e7, 1e18,
                      "a time of 10ms or more, such as 10s, 5m or 1h"},
    [SETTING_SIZE] = {"0123456789.", size_units, 1, 0x1p62, "a size such as 512M or 2G"},
};

static bool fits(const struct grammar *grammar, const char *text)
{
    char *rest;
    double number = strtod(text, &rest);
    if (rest != text + strspn(text, grammar->digits))
        return false;
    for (const struct setting_unit *unit = grammar->units; unit->name; unit++)
        if (strcasecmp(rest, unit->name) == 0)
            return number * (double)unit->scale >= grammar->lowest &&
                   number * (double)unit->scale <= grammar->highest;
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
