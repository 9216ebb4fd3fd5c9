/* An INPUT of the command line, loaded: profiles with names, filtered as the user asked.
 *
 * A recording gives one profile for each profiler, with its selected phases and processes merged.
 * A lone file gives one profile.
 */
#pragma once

#include <jansson.h>

#include "load/grouping.h"
#include "model/patterns.h"
#include "model/profile.h"
#include "recording/index.h"
#include "symbol/symbolizer.h"

/* What to load. All zeroes selects everything. Of several words in a list, any may match. */
struct selection {
    struct word_list phases; /* labels, or "#N" */
    struct word_list pids;
    struct word_list threads;                  /* IDs or names */
    struct word_list metrics;                  /* profiles that have none of these are not loaded */
    struct word_list focus, ignore, alloc_fns; /* regular expressions */
    struct word_list suppressions;             /* of leaks, in LeakSanitizer's manner */
    enum grouping by;
    double per; /* 0 means 1 */
    bool no_inlines, raw_frames;
    bool positions;   /* keep callgrind's lines and addresses, also where `by` doesn't need them */
    bool totals_only; /* resolve no symbols unless a filter needs them: frames may lack functions */
    const char *sysroot;
};

struct input {
    const char *path;
    struct recording *recording; /* NULL for a lone file */
    bool *selected_phases;       /* by the recording's phase */
    bool *selected_processes;    /* by the recording's process */
    VECTOR(struct profile *) profiles;
    struct symbolizer *symbolizer;
};

/* These return NULL, with a message, on failure. */
struct input *input_load(const char *path, const struct selection *selection);

/* Only the index and the selected phases and processes; a lone file is loaded all the same. */
struct input *input_open(const char *path, const struct selection *selection);

/* Loads the profiles of an input that came from input_open(). Returns 0 or -1. */
int input_read(struct input *input, const struct selection *selection);

/* Loads one part that an agent sent, from the start of an open file. `details` has the keys of an
 * index line, "profiler" among them. Keep the symbolizer from one call to the next: it caches. */
struct profile *input_load_part(int descriptor, json_t *details, const struct selection *selection,
                                struct symbolizer *symbolizer);

void input_free(struct input *input);
void input_cleanup(struct input **input); /* for CLEANUP() */
void selection_free(struct selection *selection);

/* Finds a metric by name. If there is none, the result's members are NULL. */
struct measure input_find(const struct input *input, const char *metric);

struct measure_list {
    struct measure *items;
    size_t count, capacity;
};

/* The metrics named, or the preferred ones if none is; never an empty list. Returns 0, or -1 with
 * a message that lists the metrics there are. The caller frees the items either way. */
int input_measures(const struct input *input, const struct word_list *names,
                   struct measure_list *measures);
void measure_list_free(struct measure_list *measures);

/* Says that the input has no such metric, and which it has. Returns -1. */
int input_lacks(const struct input *input, const char *metric);

/* Whether "heap", "cpu" or "callgrind" may have one of the metrics; true if none is named. */
bool profiler_is_wanted(const char *profiler, const struct word_list *metrics);
