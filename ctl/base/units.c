#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <units.h>

static const struct setting_unit count_units[] = {
    {"", 1}, {"K", 1000}, {"M", 1000000}, {"G", 1000000000}, {"T", 1000000000000}, {0}};

static bool parse_scaled(const char *text, const struct setting_unit *units, double *value)
{
    char *suffix;
    double number = strtod(text, &suffix);
    if (suffix == text || !(number >= 0))
        return false;
    suffix += strspn(suffix, " ");
    while (units->name && strcasecmp(suffix, units->name) != 0)
        units++;
    *value = number * (double)units->scale;
    return units->name != NULL;
}

/* Refuses a sign, since before a limit it means a change. */
static bool parse_finite(const char *text, const struct setting_unit *units, double *value)
{
    return isdigit((unsigned char)text[text[0] == '.']) && parse_scaled(text, units, value) &&
           isfinite(*value);
}

bool units_parse_whole(const char *text, double *value)
{
    char *rest;
    *value = (double)strtoll(text, &rest, 10);
    return rest != text && !*rest && *value >= 0;
}

bool units_parse_count(const char *text, double *value)
{
    return parse_finite(text, count_units, value);
}

bool units_parse_size(const char *text, double *bytes)
{
    return parse_finite(text, size_units, bytes);
}

bool units_parse_duration(const char *text, double *nanoseconds)
{
    return parse_scaled(text, time_units, nanoseconds);
}
