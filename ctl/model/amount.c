#include "model/amount.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct scale {
    const char *suffix;
    double size;
};

static const struct scale byte_scales[] = {
    {"TiB", 0x1p40}, {"GiB", 0x1p30}, {"MiB", 0x1p20}, {"KiB", 0x1p10}, {"B", 1}};
static const struct scale time_scales[] = {{"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};

static struct amount grouped(const char *sign, double value)
{
    struct amount result;
    if (value >= 1e18 || (value < 100 && value != floor(value))) {
        snprintf(result.text, sizeof(result.text), "%s%.3g", sign, value);
        return result;
    }
    char digits[24];
    int count = snprintf(digits, sizeof(digits), "%.0f", value);
    char *to = stpcpy(result.text, sign);
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    *to = '\0';
    return result;
}

static struct amount scaled(const char *sign, double value, const struct scale *scale)
{
    while (scale->size > 1 && value < scale->size)
        scale++;
    value /= scale->size;
    int decimals = value >= 100 || (scale->size == 1 && value == floor(value)) ? 0
                   : value >= 10                                               ? 1
                                                                               : 2;
    struct amount result;
    snprintf(result.text, sizeof(result.text), "%s%.*f %s", sign, decimals, value, scale->suffix);
    return result;
}

static struct amount with_sign(const char *sign, double value, enum unit unit)
{
    if (unit == UNIT_COUNT || value == 0)
        return grouped(sign, fabs(value));
    return scaled(sign, fabs(value), unit == UNIT_BYTES ? byte_scales : time_scales);
}

struct amount amount(double value, enum unit unit)
{
    return with_sign(value < 0 ? "-" : "", value, unit);
}

struct amount amount_signed(double value, enum unit unit)
{
    return with_sign(value < 0 ? "-" : value > 0 ? "+" : "", value, unit);
}

struct amount amount_size_class(uint64_t bound)
{
    const struct scale *scale = byte_scales;
    while (scale->size > 1 && (double)bound < 2 * scale->size)
        scale++;
    uint64_t high = bound / (uint64_t)scale->size;
    uint64_t low = scale->size > 1 ? high / 2 : bound <= 8 ? 0 : high / 2 + 1;
    struct amount result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 "-%" PRIu64 " %s", low, high,
             scale->suffix);
    return result;
}

/* What a suffix multiplies by, or 0. */
static double suffix_size(const char *suffix, enum unit unit)
{
    if (!suffix[0] || (unit == UNIT_BYTES && strcasecmp(suffix, "B") == 0))
        return 1;
    if (unit == UNIT_NANOSECONDS)
        for (size_t i = 0; i < COUNT_OF(time_scales); i++)
            if (strcmp(suffix, time_scales[i].suffix) == 0)
                return time_scales[i].size;
    static const char prefixes[] = "KMGT";
    const char *prefix = strchr(prefixes, toupper((unsigned char)suffix[0]));
    bool ends_well = !suffix[1] || (unit == UNIT_BYTES && (strcasecmp(suffix + 1, "B") == 0 ||
                                                           strcasecmp(suffix + 1, "iB") == 0));
    if (!prefix || !ends_well || (unit == UNIT_NANOSECONDS && suffix[0] == 'm'))
        return 0;
    return pow(unit == UNIT_BYTES ? 1024 : 1000, (double)(prefix - prefixes + 1));
}

bool amount_parse(const char *text, enum unit unit, double *value)
{
    if (!isdigit((unsigned char)text[text[0] == '.']))
        return false;
    char *suffix;
    double number = strtod(text, &suffix);
    double size = suffix_size(suffix + strspn(suffix, " "), unit);
    *value = number * size;
    return size > 0 && isfinite(*value);
}

const char *unit_name(enum unit unit)
{
    return unit == UNIT_BYTES ? "bytes" : unit == UNIT_NANOSECONDS ? "nanoseconds" : "count";
}
