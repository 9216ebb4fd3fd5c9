/* What a summary or a picture of a view leads with: its title, its processes and its metrics. */
#pragma once

#include "load/view.h"

/* A lone file's name, or that of the program that did the work, rather than of a wrapper such as
 * `env` or `sh`. Interned. */
const char *headline_title(const struct view *view) NEVER_NULL;

/* The first selected process, or NULL. */
const struct recorded_process *headline_process(const struct view *view);

/* The selected processes that ran in the selected phases. An exec makes no new one. */
size_t headline_process_count(const struct view *view);

/* Whether --metric names the metric or, without that flag, it is shown by default. */
bool headline_has_metric(const struct view *view, struct measure measure);

/* The same, but the default is the columns of `phases`. */
bool headline_is_listed(const struct view *view, struct measure measure);

/* False for the names that stand for cost of unknown origin, or for the agent. */
bool headline_may_blame(const struct function *function);
