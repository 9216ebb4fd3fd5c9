/* Which profilers are selected and running, and the span that they are collecting.
 *
 * A set of profilers is a mask, with a bit for each entry of `profilers`. The timeline is not among
 * them: it follows along. Call all of this under the command lock.
 */
#pragma once

#include "base/backend.h"

enum { CALLGRIND, CPU, HEAP, PROFILER_COUNT };

struct profiler {
    const struct backend *backend;
    struct failure failed_start; /* empty unless the last start failed */
    const char *tuning_key;      /* the option of start that children inherit */
    char tuning[32];
};

struct profiler_sets {
    unsigned selected;
    unsigned running;
    unsigned collected; /* those that ran at some time in this span */
};

extern struct profiler profilers[PROFILER_COUNT];
extern struct profiler_sets profiler_sets;

/* With the timeline, and without those left out of the build. Ends in NULL. */
extern const struct backend *backends[];

static inline bool set_has(unsigned set, int index)
{
    return set >> index & 1;
}

/* Calls an optional member of every backend. */
#define NOTIFY_BACKENDS(member, ...)                            \
    for (const struct backend **each = backends; *each; each++) \
        if ((*each)->member)                                    \
    (*each)->member(__VA_ARGS__)

void profilers_load(void);

/* Reads a list such as "heap,cpu". NULL is the empty list. */
bool profilers_parse(const char *list, unsigned *set, struct failure *failure);
void profilers_format(unsigned set, struct text *list);

/* What start takes where none was ever selected. */
unsigned profilers_default(void);
bool profiler_is_available(int index, struct failure *why_not);

/* Each does all that it can, and reports the first failure. */
bool profilers_start(unsigned set, const struct options *options, struct failure *failure);
bool profilers_stop(unsigned set, struct span_output *output, struct failure *failure);
bool profilers_save(unsigned set, enum save_reason reason, struct span_output *output,
                    struct failure *failure);

struct span_end {
    enum save_reason reason; /* SAVE_DUMP, SAVE_EXIT or SAVE_EXEC */
    const char *label, *phase;
    struct span_output *output;
};

/* Saves the span and begins the next. A dump that fails leaves the span as it was. */
bool span_finish(const struct span_end *end, struct failure *failure);
bool span_discard(const char *phase, struct failure *failure);

/* Begins the first span of a new process image. */
void span_begin_first(void);

/* Resets the backends, and writes nothing. */
void span_begin_next(bool saved);

uint64_t span_current_number(void);
bool timeline_is_running(void);
