/* A view: what one selection shows of an input. Analyses and writers take views.
 *
 * It has its own copy of the selected samples, filtered and grouped, with the notes and errors of
 * just those. So a view of one phase says exactly what the command line says with --phase, and its
 * cost is in proportion to that phase's size.
 */
#pragma once

#include "load/input.h"

struct view {
    struct input *input;
    struct selection selection; /* its lists belong to the caller, and must outlive the view */
    const char *path;
    const struct recording *recording; /* NULL for a lone file */
    bool *selected_phases;             /* by the recording's phase */
    bool *selected_processes;          /* by the recording's process */
    struct work *work;                 /* by the recording's phase; NULL without --per work */
    VECTOR(struct profile *) profiles; /* one for each profiler, or the lone file's */
};

/* These return NULL, with a message, on failure. The input must have been loaded for a selection
 * that includes this one. */
struct view *view_take(struct input *input, const struct selection *selection);

/* The same, but no view can be taken afterwards. That spares the copy. */
struct view *view_take_last(struct input *input, const struct selection *selection);

/* The same selection, narrowed to the phase at a position in the recording. */
struct view *view_take_phase(const struct view *view, uint32_t phase);

/* Loads an input for one view alone. That spares the copy, but no other view can be taken of it. */
struct view *view_load(const char *path, const struct selection *selection);

/* The same for one part that an agent sent. `details` has the keys of an index line, "profiler"
 * among them. Keep the symbolizer from one call to the next: it caches. */
struct profile *view_load_part(struct contents contents, json_t *details,
                               const struct selection *selection, struct symbolizer *symbolizer);

void view_free(struct view *view);
void view_cleanup(struct view **view); /* for CLEANUP() */

/* Gives stacks to the guide's profile, if it has only a call graph; see profile_unfold(). */
void view_unfold(struct view *view, struct measure guide);

/* Finds a metric by name. If there is none, the result's members are NULL. */
struct measure view_find(const struct view *view, const char *metric);

NAMED_VECTOR(measure_list, struct measure);

/* The metrics named, or the default ones if none is; never an empty list. Returns 0, or -1 with
 * a message that lists the metrics there are. The caller frees the items either way. */
int view_measures(const struct view *view, const struct word_list *names,
                  struct measure_list *measures);
void measure_list_free(struct measure_list *measures);

/* Says that the view lacks the metric, or with NULL a default, and which it has. Returns -1. */
int view_lacks(const struct view *view, const char *metric);
