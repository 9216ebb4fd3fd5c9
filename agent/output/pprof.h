/* Writing stacks and their values as a gzipped pprof profile, without malloc. Samples come last, so
 * that a reader that wants only the addresses can stop early. */
#pragma once

#include "output/part.h"

enum { PPROF_VALUES_MAX = 13, PPROF_LABELS_MAX = 5 };

/* The value of a label that a sample lacks. */
#define PPROF_NO_LABEL UINT64_MAX

struct pprof_type {
    const char *name, *unit;
};

struct pprof_sample {
    uint64_t values[PPROF_VALUES_MAX];
    uint64_t labels[PPROF_LABELS_MAX];
    size_t label_count; /* it has only the first so many keys */
    bool truncated;     /* set by the writer: the stack lacks its outer frames */
};

struct pprof_source {
    const struct pprof_type *types;
    size_t type_count, default_type;
    struct pprof_type period_type;
    uint64_t period;
    const char *label_keys[PPROF_LABELS_MAX];
    /* If set, the label is text: its value is a position in this list, which ends in NULL. */
    const char *const *label_texts[PPROF_LABELS_MAX];

    /* Samples are numbered from `first` to before `end`. */
    uint32_t first, end;
    void *context;
    uint32_t (*stack)(void *context, uint32_t number); /* NODE_NONE leaves the sample out */
    void (*fill)(void *context, uint32_t number, struct pprof_sample *sample);
};

/* An error shows in part_commit(). */
void pprof_write(struct part *part, const struct pprof_source *source);
