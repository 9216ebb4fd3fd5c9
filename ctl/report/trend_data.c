#include "report/trend_data.h"

#include <math.h>

#include "model/amount.h"
#include "write/table.h"

static json_t *runs_data(const struct history *history)
{
    json_t *runs = json_array();
    for (size_t run = 0; run < history->runs.count; run++) {
        json_t *totals = json_object();
        for (size_t i = 0; i < history->series.count; i++) {
            const struct series *series = &history->series.items[i];
            if (!series->phase && !isnan(series->totals[run]))
                json_object_set_new(totals, series->metric, json_figure(series->totals[run]));
        }
        const struct trend_run *own = &history->runs.items[run];
        json_array_append_new(runs,
                              json_pack("{ss ss sO so}", "name", own->name, "path",
                                        intern(own->path), "tags", own->tags, "totals", totals));
    }
    return runs;
}

static json_t *series_data(const struct history *history)
{
    json_t *all = json_array();
    for (size_t i = 0; i < history->series.count; i++) {
        const struct series *series = &history->series.items[i];
        json_t *values = json_array();
        for (size_t run = 0; run < history->runs.count; run++)
            json_array_append_new(values, json_figure(series->totals[run]));
        json_array_append_new(all,
                              json_pack("{ss ss ss? sb so}", "metric", series->metric, "unit",
                                        unit_name(series->unit), "phase", series->phase,
                                        "estimated", series->sample_weight > 0, "values", values));
    }
    return all;
}

static json_t *words_data(const char *const *words, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_string(words[i]));
    return array;
}

json_t *trend_data(const struct history *history, const struct trend_findings *findings)
{
    json_t *found = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const struct trend_finding *finding = &findings->items[i];
        const struct series *series = finding->series;
        json_array_append_new(
            found,
            json_pack("{ss si ss ss ss? so so ss? ss so}", "run",
                      history->runs.items[finding->run].name, "index", (int)finding->run, "metric",
                      series->metric, "unit", unit_name(series->unit), "phase", series->phase,
                      "before", json_figure(finding->before), "after", json_figure(finding->after),
                      "function", finding->function, "cause", finding->cause, "also",
                      words_data(finding->also.items, finding->also.count)));
    }
    return json_pack("{so so so so}", "runs", runs_data(history), "series", series_data(history),
                     "findings", found, "notes",
                     words_data(history->notes.items, history->notes.count));
}
