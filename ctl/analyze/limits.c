#include "analyze/limits.h"

#include <math.h>
#include <string.h>

#include "analyze/functions.h"
#include "model/amount.h"
#include "model/patterns.h"

static bool is_amount(const struct limit *limit)
{
    double value;
    if (limit->kind == LIMIT_PERCENT)
        return amount_parse(limit->amount, UNIT_COUNT, &value) &&
               !limit->amount[strspn(limit->amount, "0123456789.")];
    return amount_parse(limit->amount, UNIT_BYTES, &value) ||
           amount_parse(limit->amount, UNIT_NANOSECONDS, &value);
}

/* The pattern may itself hold ":" and "=", so the text is split at the first ":" and last "=". */
int limit_parse(const char *text, struct limit *limit)
{
    const char *equals = strrchr(text, '=');
    const char *colon = equals ? memchr(text, ':', equals - text) : NULL;
    if (!equals || equals == text || colon == text || (colon && colon + 1 == equals))
        return fail(
            "a limit is METRIC[:REGEX]=LIMIT, such as allocs=+5%% or live:parse=64M, not \"%s\"",
            text);
    const char *value = equals + 1;
    bool has_sign = *value == '+' || *value == '-', is_percent = text[strlen(text) - 1] == '%';
    *limit = (struct limit){
        .text = text,
        .metric = intern_span(text, (colon ? colon : equals) - text),
        .pattern = colon ? intern_span(colon + 1, equals - colon - 1) : NULL,
        .kind = is_percent ? LIMIT_PERCENT
                : has_sign ? LIMIT_CHANGE
                           : LIMIT_ABSOLUTE,
        .amount = intern_span(value + has_sign, strlen(value) - has_sign - is_percent),
        .sign = *value == '-' ? -1 : 1,
    };
    if (!is_amount(limit) || (is_percent && !has_sign))
        return fail("\"%s\" is not a limit; write an amount such as 1000, 64M or 200ms, or a "
                    "change such as +5%%",
                    value);
    return !limit->pattern || pattern_is_valid(limit->pattern) ? 0 : -1;
}

int limit_allowed(const struct limit *limit, enum unit unit, double baseline, double *allowed)
{
    double value;
    if (!amount_parse(limit->amount, limit->kind == LIMIT_PERCENT ? UNIT_COUNT : unit, &value))
        return fail("\"%s\" is not an amount of %s, whose unit is %s", limit->amount, limit->metric,
                    unit_name(unit));
    *allowed = limit->kind == LIMIT_ABSOLUTE ? value
               : limit->kind == LIMIT_CHANGE
                   ? baseline + limit->sign * value
                   : baseline + limit->sign * value * fabs(baseline) / 100;
    return 0;
}

double limit_figure(const struct limit *limit, struct measure measure)
{
    if (!limit->pattern)
        return measure_total(measure, EVERY_PHASE);
    AUTO_FREE bool *marks = xcalloc(measure.profile->functions.count, sizeof(bool));
    pattern_mark(measure.profile, limit->pattern, marks);
    return functions_joint_cost(measure, marks).total;
}

/* A figure right at the limit passes, whatever division did to its last bits. */
bool limit_is_exceeded(double figure, double allowed)
{
    return figure > allowed + 1e-14 * fabs(allowed);
}
