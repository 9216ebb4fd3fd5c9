#include "model/amount.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"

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
    int decimals = value >= 99.95 || (scale->size == 1 && value == floor(value)) ? 0
                   : value >= 9.995                                              ? 1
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

struct amount amount_percent_change(double before, double after)
{
    struct amount result;
    if (before == after || before == 0 || after == 0)
        snprintf(result.text, sizeof(result.text), "%s",
                 before == after ? "same"
                 : before == 0   ? "new"
                                 : "gone");
    else if (after >= 100 * before && before > 0)
        strcpy(result.text, ">100x");
    else
        snprintf(result.text, sizeof(result.text), "%+.1f%%",
                 100 * (after - before) / fabs(before));
    return result;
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

bool amount_parse(const char *text, enum unit unit, double *value)
{
    if (unit != UNIT_NANOSECONDS)
        return (unit == UNIT_BYTES ? units_parse_size : units_parse_count)(text, value);
    /* A bare number counts nanoseconds here, so "2m" could be two million or two minutes. */
    return isdigit((unsigned char)text[text[0] == '.']) && text[strlen(text) - 1] != 'm' &&
           (units_parse_count(text, value) || units_parse_duration(text, value)) &&
           isfinite(*value);
}

const char *unit_name(enum unit unit)
{
    return unit == UNIT_BYTES ? "bytes" : unit == UNIT_NANOSECONDS ? "nanoseconds" : "count";
}

json_t *json_figure(double number)
{
    if (!isfinite(number))
        return json_null();
    return number == floor(number) && fabs(number) < 0x1p63 ? json_integer((json_int_t)number)
                                                            : json_real(number);
}
