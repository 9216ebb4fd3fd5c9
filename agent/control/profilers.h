/* Which profilers are selected and running, and the span that they are collecting.
 *
 * A set of profilers is a mask, with a bit for each entry of `backends`. Companions, such as the
 * timeline, are in no set: they follow along. Call all of this under the command lock.
 */
#pragma once

#include "output/span.h"
#include "profilers/backend.h"
#include "util/failure.h"
#include "util/options.h"

struct profiler_sets {
    unsigned selected;
    unsigned running;
    unsigned collected; /* those that ran at some time in this span */
};

struct profiler {
    struct failure failed_start; /* empty unless the last start failed */
    char tuning[32];             /* the value of the option that children inherit */
};

struct profiler_sets profiler_sets(void);
const struct profiler *profiler_at(int index);

static inline bool set_has(unsigned set, int index)
{
    return set >> index & 1;
}

/* All that users can name. */
unsigned profilers_all(void);

void profilers_select(unsigned set);

/* Empties every set. No profiler may be running. */
void profilers_forget(void);

/* Reads a list such as "heap,cpu". NULL is the empty list. */
bool profilers_parse(const char *list, unsigned *set, struct failure *failure);
void profilers_format(unsigned set, struct text *list);

/* What start takes where none was ever selected. */
unsigned profilers_default(void);

/* Whether the selected profilers lose nothing if their first tick comes some milliseconds late. */
bool profilers_can_wait_for_first_tick(void);
bool profiler_is_available(int index, struct failure *why_not);

/* Each does all that it can, and reports the first failure. */
bool profilers_start(unsigned set, const struct options *options, struct failure *failure);
bool profilers_stop(unsigned set, struct span_output *output, struct failure *failure);
bool profilers_save(unsigned set, enum save_reason reason, struct span_output *output,
                    struct failure *failure);

/* Whether there are costs that a checkpoint could keep; and writes one backend's, or with NULL all.
 */
bool profilers_can_checkpoint(void);
void profilers_checkpoint(const struct backend *only);

/* Tells the index that the span is collecting costs, so that a reader will miss them if it never
 * ends, and which profilers failed to start. It does nothing for an idle agent. */
void span_announce(void);

/* Tells it that a verb is over, and which processes, as in "12,345", did not carry it out. */
bool span_note_absent(const char *phase, const char *unanswered, struct failure *failure);

struct span_end {
    enum save_reason reason; /* SAVE_DUMP, SAVE_EXIT or SAVE_EXEC */
    uint64_t work;           /* that the phase did, or 0 */
    const char *label, *phase;
    int signal;         /* that ends the process, or 0 */
    const char *loss;   /* why the rest of the process's costs will be missing, or NULL */
    bool is_last;       /* no span follows this dump */
    bool has_successor; /* the program that the exec starts should be in the recording too */
    struct span_output *output;
    bool find_leaks;
};

/* Saves the span. A dump also begins the next, and if it fails leaves the span as it was. */
bool span_finish(const struct span_end *end, struct failure *failure);

/* Begins the next span if this one has ended, as for an exec that then failed. */
void span_continue(void);

bool span_discard(const char *phase, struct failure *failure);

/* Begins the first span of a new process image. */
void span_begin_first(void);

/* Resets the backends, and writes nothing. */
void span_begin_next(bool saved);

uint64_t span_current_number(void);
