#include "analyze/growth.h"

#include <math.h>
#include <string.h>

#include "analyze/resident.h"
#include "layout.h"
#include "model/amount.h"
#include "model/names.h"

enum { NOTABLE_BYTES = 1 << 20, NOTABLE_SHARE = 20, NAMED_MAX = 5 };

static double share(const json_t *split, const char *key)
{
    return json_number_value(json_object_get(split, key));
}

json_t *growth_of_resident(const struct view *view, const struct timelines *timelines)
{
    json_auto_t *first = NULL;
    json_auto_t *last = NULL;
    for (size_t i = 0; view->recording && i < view->recording->phases.count; i++) {
        bool is_exit = strcmp(view->recording->phases.items[i].label, RECORDING_LABEL_EXIT) == 0;
        json_t *split = view->selected_phases[i] && !(is_exit && last)
                            ? resident_split(view, timelines, i)
                            : NULL;
        json_t **end = first ? &last : &first;
        if (split) {
            json_decref(*end);
            *end = split;
        }
    }
    json_t *growth = last ? json_object() : NULL;
    for (size_t i = 0; last && i < RESIDENT_SHARE_COUNT; i++) {
        const char *key = resident_shares[i].key;
        json_object_set_new(growth, key, json_figure(share(last, key) - share(first, key)));
    }
    return growth;
}

static void explain_resident(const json_t *growth, struct sentences *sentences)
{
    static const struct {
        const char *key, *other_key, *name;
    } parts[] = {
        {"live", "", "heap"},     {"slack", "", "slack"}, {"anonymous", "shared", "mappings"},
        {"stacks", "", "stacks"}, {"files", "", "files"}, {"agent", "", "the agent"},
    };
    double total = share(growth, "resident"), notable = total / NOTABLE_SHARE;
    const char *list = "";
    if (total < NOTABLE_BYTES)
        return;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        double bytes = share(growth, parts[i].key) + share(growth, parts[i].other_key);
        if (fabs(bytes) >= notable)
            list = intern_format("%s%s%s %s", list, list[0] ? ", " : "", parts[i].name,
                                 amount_signed(bytes, UNIT_BYTES).text);
    }
    sentences_add(sentences, "Resident memory grew by %s after the first phase: %s.",
                  amount(total, UNIT_BYTES).text, list);
    if (share(growth, "slack") >= fmax(notable, NOTABLE_BYTES))
        sentences_add(sentences,
                      "%s is slack: free memory that the allocator keeps, as with fragmentation.",
                      amount(share(growth, "slack"), UNIT_BYTES).text);
}

static void explain_row(const struct profile *profile, const struct leak *leak,
                        struct sentences *sentences)
{
    const char *name = name_stem(node_function(profile, leak->node)->name);
    double lost = leak->lost > 0 ? leak->lost : 0;
    struct amount held = amount(leak->live - lost, UNIT_BYTES);
    if (lost > 0)
        sentences_add(sentences, "%s lost, allocated by %s: nothing points to it.",
                      amount(lost, UNIT_BYTES).text, name);
    if (leak->trend == TREND_GROWING && leak->is_mapping)
        sentences_add(sentences, "%s growing, mapped by %s and not given back.", held.text, name);
    else if (leak->trend == TREND_GROWING && leak->held_by && leak->live >= 2 * lost)
        sentences_add(sentences, "%s growing, held by %s, allocated by %s.", held.text,
                      leak->held_by, name);
}

void growth_explain(struct measure live, const struct leaks *leaks, const json_t *resident,
                    struct sentences *sentences)
{
    explain_resident(resident, sentences);
    size_t limit = sentences->count + NAMED_MAX;
    for (size_t i = 0;
         live.metric->unit == UNIT_BYTES && i < leaks->all.count && sentences->count < limit; i++)
        explain_row(live.profile, &leaks->all.items[i], sentences);
}
