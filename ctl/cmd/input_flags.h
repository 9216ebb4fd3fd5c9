/* The flags that all reading commands share, and their meaning. */
#pragma once

#include "cmd/command.h"
#include "load/view.h"
#include "write/table.h"

extern const struct flag scope_flags[];    /* --phase, --pid */
extern const struct flag reading_flags[];  /* --metric, --thread, --focus, --by, --per, ... */
extern const struct flag baseline_flags[]; /* --base-phase, --base-pid, --base-per */
extern const struct flag table_flags[];    /* -n, --format, --json */

/* What those flags are bound to. Most commands need only reading_parse(). */
struct reading_options {
    struct selection selection; /* its metrics are still lists with commas */
    struct word_list baselines, base_phases, base_pids, suppression_files;
    const char *per; /* as typed */
    double base_per, rows;
    bool has_rows, json;
    enum format format;
};
extern struct reading_options reading_options;
extern const struct range whole_range, work_range, per_range;

/* The flags that a command may also list singly. */
#define FLAG_BASELINE                                                                    \
    {                                                                                    \
        .name = "baseline", .value = "BASE",                                             \
        .help = "the recording or file to compare with; repeat it for several machines", \
        .words = &reading_options.baselines                                              \
    }
#define FLAG_SUPPRESSIONS                                                     \
    {                                                                         \
        .name = "suppressions", .value = "FILE",                              \
        .help = "leave out what a LeakSanitizer file names; may be repeated", \
        .words = &reading_options.suppression_files                           \
    }
#define FLAG_THREAD                                                                         \
    {                                                                                       \
        .name = "thread", .value = "TID|NAME", .help = "only this thread; may be repeated", \
        .words = &reading_options.selection.threads                                         \
    }
#define FLAG_FOCUS                                                                        \
    {                                                                                     \
        .name = "focus", .value = "REGEX", .help = "only cost under a matching function", \
        .words = &reading_options.selection.focus, .is_valid = pattern_is_valid           \
    }
#define FLAG_IGNORE                                                                      \
    {                                                                                    \
        .name = "ignore", .value = "REGEX", .help = "no cost under a matching function", \
        .words = &reading_options.selection.ignore, .is_valid = pattern_is_valid         \
    }
#define FLAG_PER                                                                          \
    {                                                                                     \
        .name = "per", .value = "N|work",                                                 \
        .help = "divide by the work done, such as requests; or each phase by its --work", \
        .text = &reading_options.per, .number = &reading_options.selection.per,           \
        .range = &per_range                                                               \
    }
#define FLAG_BY                                                                              \
    {                                                                                        \
        .name = "by", .value = "WHAT", .choices = GROUPING_CHOICES, .help = "what a row is", \
        .choice = &reading_options.selection.by                                              \
    }
#define FLAG_ALLOC_FN                                                               \
    {                                                                               \
        .name = "alloc-fn", .value = "REGEX",                                       \
        .help = "charge these functions' allocations to callers",                   \
        .words = &reading_options.selection.alloc_fns, .is_valid = pattern_is_valid \
    }
#define FLAG_RAW_FRAMES                                                                           \
    {                                                                                             \
        .name = "raw-frames", .help = "charge allocations to the direct caller of malloc or new", \
        .given = &reading_options.selection.raw_frames                                            \
    }
#define FLAG_SYSROOT                                                                              \
    {                                                                                             \
        .name = "sysroot", .value = "DIR", .help = "look for binaries and debug files under DIR", \
        .text = &reading_options.selection.sysroot                                                \
    }

/* A command's parsed flags. Those that it doesn't list keep their defaults. */
struct reading {
    struct word_list other_operands; /* the INPUTs after the first */
    struct selection selection;
    struct selection baseline; /* the same but for the baseline_flags */
    struct output output;      /* on standard output */
    bool only_phase_views; /* the command takes no more views, except one of each of several phases
                            */
    struct view *view, *base; /* once they are loaded */
    struct measure_list measures;
};

/* Returns STATUS_OK or STATUS_USAGE. Use it as:
 *     CLEANUP(reading_finish) struct reading reading;
 *     if (reading_parse(call, &reading) != STATUS_OK) ...
 *     struct view *view = reading_load(&reading, path);
 */
int reading_parse(const struct call *call, struct reading *reading);

/* The first --baseline; or `path` if only --base-phase or --base-pid is given; or else NULL. */
const char *reading_baseline_path(const char *path);

/* These load the views, which the reading owns, and then save the names that were looked up. They
 * return reading->view, or NULL after a message. Further INPUTs are read together with `path`.
 * The first is for a command that needs no other view. */
struct view *reading_load(struct reading *reading, const char *path);

/* Like reading_load(), and it finds the measures that --metric names, or the default ones. */
struct view *reading_load_measures(struct reading *reading, const char *path);

/* More views can be taken of these inputs. `base_path` may be NULL, or the same as `path`. */
struct view *reading_load_inputs(struct reading *reading, const char *path, const char *base_path);

/* Finishes the output, and frees the rest. */
void reading_finish(struct reading *reading);

/* "allocs: 1,200 in total" */
const char *measure_title(struct measure measure) NEVER_NULL;

/* Keeps the measures whose profile has a function that matches. If none has, returns -1 with a
 * message. */
int keep_measures_with(const struct view *view, const char *pattern, struct measure_list *measures);

/* Reads the files of FLAG_SUPPRESSIONS into both selections. Returns 0, or -1 with a message. */
int reading_add_suppressions(struct reading *reading);
