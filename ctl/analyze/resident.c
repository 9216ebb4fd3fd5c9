#include "analyze/resident.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "model/amount.h"

const struct resident_share resident_shares[RESIDENT_SHARE_COUNT] = {
    {"resident", "resident"},    {"live", "live blocks"}, {"slack", "slack"},
    {"anonymous", "other anon"}, {"stacks", "stacks"},    {"files", "files"},
    {"shared", "shared"},        {"agent", "agent"},
};

static const struct {
    const char *key, *meaning;
} caveats[] = {
    {"slack_has_untracked", "Slack includes live blocks that the heap tracker never saw: it was "
                            "not running, or they came through a fork."},
    {"slack_has_anonymous",
     "The allocator is not glibc's, so its slack includes the other anonymous mappings."},
};

static void add_split(json_t *sum, const json_t *split)
{
    for (size_t i = 0; i < RESIDENT_SHARE_COUNT; i++) {
        double bytes = json_number_value(json_object_get(sum, resident_shares[i].key)) +
                       json_number_value(json_object_get(split, resident_shares[i].key));
        json_object_set_new(sum, resident_shares[i].key, json_figure(bytes));
    }
    for (size_t i = 0; i < COUNT_OF(caveats); i++) {
        bool holds = json_is_true(json_object_get(sum, caveats[i].key)) ||
                     json_is_true(json_object_get(split, caveats[i].key));
        json_object_set_new(sum, caveats[i].key, json_boolean(holds));
    }
    json_object_set_new(sum, "processes", json_integer(details_integer(sum, "processes") + 1));
}

json_t *resident_split(const struct view *view, const struct timelines *timelines, uint32_t phase)
{
    json_t *sum = json_object();
    const json_t *last_to_exit = NULL;
    for (size_t i = 0; i < timelines->count; i++) {
        const struct timeline *timeline = &timelines->items[i];
        if (timeline->part->phase != phase)
            continue;
        const json_t *split = json_object_get(timeline->document, "memory");
        const json_t *end = view->recording->spans.items[timeline->part->span].details;
        if (split && strcmp(details_text(end, "reason"), "exit") == 0)
            last_to_exit = split;
        else if (split)
            add_split(sum, split);
    }
    if (json_object_size(sum) == 0 && last_to_exit)
        add_split(sum, last_to_exit);
    if (json_object_size(sum) > 0)
        return sum;
    json_decref(sum);
    return NULL;
}

void resident_describe(const json_t *split, struct sentences *sentences)
{
    for (size_t i = 0; i < COUNT_OF(caveats); i++)
        if (json_is_true(json_object_get(split, caveats[i].key)))
            sentences_add(sentences, "%s", caveats[i].meaning);
    if (details_integer(split, "processes") > 1)
        sentences_add(sentences, "Resident memory is summed over processes, so a page that "
                                 "several share counts for each.");
}

int resident_highest(const struct view *view, double *bytes)
{
    CLEANUP(timelines_free) struct timelines timelines;
    if (timelines_require(view, &timelines) != 0)
        return -1;
    *bytes = 0;
    for (size_t i = 0; i < timelines.count; i++) {
        const struct timeline *timeline = &timelines.items[i];
        for (int64_t bucket = 0; bucket <= timeline->duration / timeline->bucket; bucket++)
            *bytes = fmax(*bytes, timeline_value(timeline->document, "resident", bucket));
    }
    for (size_t phase = 0; phase < view->recording->phases.count; phase++) {
        json_auto_t *split = resident_split(view, &timelines, phase);
        *bytes = fmax(*bytes, json_number_value(json_object_get(split, "resident")));
    }
    return *bytes > 0 ? 0 : fail("%s: resident memory was not recorded", view->path);
}
