#include "cmd/agent_settings.h"

#include <math.h>
#include <strings.h>

#include "base/intern.h"

static bool parse_heap_mode(const char *text, double *gap)
{
    *gap = 1;
    return !strcasecmp(text, "exact") || !strcasecmp(text, "sampled") ||
           units_parse_size(text, gap);
}

const struct range heap_mode_range = {parse_heap_mode, 1, 0x1p40,
                                      "exact, sampled, or a sampling gap such as 256K"};
const struct range cpu_rate_range = {units_parse_whole, 1, 1e6,
                                     "a rate from 1 to 1000000 samples a second"};

const char *heap_mode_setting(const char *mode)
{
    double gap;
    return mode && units_parse_size(mode, &gap) ? number_setting(gap, "") : mode;
}

const char *number_setting(double number, const char *suffix)
{
    return number > 0 ? intern_format("%.0f%s", floor(number), suffix) : NULL;
}
