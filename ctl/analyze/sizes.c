#include "analyze/sizes.h"

#include <math.h>
#include <string.h>

static double class_total(const struct profile *profile, const struct metric *metric,
                          uint64_t bound)
{
    if (!metric)
        return NAN;
    double total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        total += profile->samples.items[i].size == bound ? metric->values[i] : 0;
    return total / profile->per;
}

static void find_functions(struct measure measure, struct size_class *size_class)
{
    const struct profile *profile = measure.profile;
    AUTO_FREE struct function_cost *costs =
        xcalloc(profile->functions.count, sizeof(struct function_cost));
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.items[i].size == size_class->bound)
            costs[node_frame(profile, profile->samples.items[i].node)->function].self +=
                measure.metric->values[i];
    size_t count = 0;
    for (size_t i = 0; i < profile->functions.count; i++)
        if (costs[i].self != 0)
            costs[count++] = (struct function_cost){&profile->functions.items[i],
                                                    .self = costs[i].self / profile->per};
    function_costs_sort(costs, count, ORDER_BY_SELF);
    size_class->function_count = count < SIZE_CLASS_FUNCTIONS ? count : SIZE_CLASS_FUNCTIONS;
    memcpy(size_class->functions, costs, size_class->function_count * sizeof(*costs));
}

struct size_classes size_classes_find(struct measure measure)
{
    const struct profile *profile = measure.profile;
    uint64_t present = 0; /* each bound is a power of two */
    for (size_t i = 0; i < profile->samples.count; i++)
        present |= measure.metric->values[i] != 0 ? profile->samples.items[i].size : 0;
    struct size_classes classes = {0};
    for (; present; present &= present - 1) {
        uint64_t bound = present & -present;
        struct size_class size_class = {
            bound,
            .cost = class_total(profile, measure.metric, bound),
            .allocs = class_total(profile, profile_find_heap_metric(profile, "allocs"), bound),
            .bytes = class_total(profile, profile_find_heap_metric(profile, "bytes"), bound),
            .temporary = class_total(profile, profile_find_metric(profile, "temporary"), bound),
        };
        find_functions(measure, &size_class);
        VECTOR_PUSH(classes, size_class);
    }
    return classes;
}
