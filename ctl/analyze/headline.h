/* What a report or a picture of a view leads with: its title and its main metrics. */
#pragma once

#include "load/view.h"

/* The program's name, or a lone file's. Interned. */
const char *headline_title(const struct view *view) NEVER_NULL;

/* The first selected process, or NULL. */
const struct recorded_process *headline_process(const struct view *view);

/* Whether --metric names the metric or, without that flag, it is shown by default. */
bool headline_has_metric(const struct view *view, struct measure measure);
