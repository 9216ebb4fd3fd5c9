/* What a command wants to see of an input, and which phases, processes and threads that means. */
#pragma once

#include "load/grouping.h"
#include "model/patterns.h"
#include "recording/index.h"

/* All zeroes selects everything. Of several words in a list, any may match. */
struct selection {
    struct word_list phases; /* labels, or "#N" */
    struct word_list pids;
    struct word_list threads;                  /* IDs or names */
    struct word_list metrics;                  /* profiles that have none of these are left out */
    struct word_list focus, ignore, alloc_fns; /* regular expressions */
    struct word_list suppressions;             /* of leaks, as LeakSanitizer writes them */
    struct word_list reasons;                  /* of waits */
    bool hides_idle; /* with no reasons named, "blocked" counts only locks and the disk */
    enum grouping by;
    double per;    /* 0 means 1 */
    bool per_work; /* see work.h; `per` is then 1 */
    bool no_inlines, raw_frames, mine;
    bool without_ids; /* --by process and thread go by names alone, so that two runs match */
    const char *sysroot;
    struct word_list other_machines; /* more recordings, to be read as one with the input */

    /* How much detail the command needs. */
    bool positions;   /* keep callgrind's lines and addresses, also where `by` doesn't need them */
    bool totals_only; /* resolve no symbols unless a filter needs them: frames may lack functions */
    bool only_shown;  /* only the metrics that are named, or shown by default */
    bool no_profiles; /* only a recording's index */
};

void selection_free(struct selection *selection);

bool selection_wants_profiler(const struct selection *selection, enum profile_kind profiler);
bool selection_needs_names(const struct selection *selection, enum profile_kind profiler);

/* These return a mark for each of the recording's phases or processes, which the caller frees; or
 * NULL, with a message, if a word matches none. */
bool *selection_phases(const struct selection *selection, const struct recording *recording);
bool *selection_processes(const struct selection *selection, const struct recording *recording);

/* Whether a --pid names it. True if there is none. */
bool selection_has_pid(const struct selection *selection, int pid);

/* Applies --thread. Zero it, then set the words. */
struct thread_filter {
    const struct word_list *words;
    struct id_map named; /* the IDs of the threads whose name is one of the words */
    bool matched;        /* some thread has */
};

/* Learns the names of the threads in an index line, which may be NULL. */
void thread_filter_learn(struct thread_filter *filter, const json_t *details);

/* `name` may be NULL. */
bool thread_filter_admits(struct thread_filter *filter, uint32_t thread, const char *name);
