/* The flags that all reading commands share, and their meaning. */
#pragma once

#include "cmd/command.h"
#include "load/input.h"
#include "write/table.h"

extern const struct flag scope_flags[];    /* --phase, --pid */
extern const struct flag reading_flags[];  /* --metric, --thread, --focus, --by, --per, ... */
extern const struct flag baseline_flags[]; /* --base-phase, --base-pid, --base-per */
extern const struct flag table_flags[];    /* -n, --format, --json */

/* A command's parsed flags. Those that it doesn't list keep their defaults. */
struct reading {
    struct selection selection;
    struct selection baseline; /* the same but for the baseline_flags */
    struct output output;      /* on standard output */
};

/* Returns STATUS_OK or STATUS_USAGE. Use it as:
 *     CLEANUP(reading_finish) struct reading reading;
 *     if (reading_parse(call, &reading) != STATUS_OK) ...
 *     CLEANUP(input_cleanup) struct input *input = input_load(path, &reading.selection);
 */
int reading_parse(const struct call *call, struct reading *reading);

/* Finishes the output, and frees the rest. */
void reading_finish(struct reading *reading);

/* Every value of a repeated flag. The caller frees the items. */
struct word_list call_words(const struct call *call, const char *flag);

/* The position of a flag's value in "a|b|c"; 0 if it was not given. */
int call_choice(const struct call *call, const char *flag, const char *choices);

/* "allocs: 1,200 in total" */
const char *measure_title(struct measure measure) NEVER_NULL;

/* Keeps the measures whose profile has a function that matches. If none has, returns -1 with a
 * message. */
int keep_measures_with(const struct input *input, const char *pattern,
                       struct measure_list *measures);
