#include "cmd/work_flag.h"

#include <math.h>

#include "cmd/agent_settings.h"
#include "target/target.h"

static double work;

static bool parse_whole_count(const char *text, double *value)
{
    return units_parse_count(text, value) && *value == floor(*value);
}

static const struct range count_range = {parse_whole_count, 1, 1e15,
                                         "a whole number above 0, such as 5000 or 200k"};

const struct flag work_flags[] = {
    {.name = "work",
     .value = "N",
     .help = "what the phase got done, such as its requests, for --per work",
     .number = &work,
     .range = &count_range},
    {0},
};

void request_add_work(char **request)
{
    request_add(request, "work", number_setting(work, ""));
}
