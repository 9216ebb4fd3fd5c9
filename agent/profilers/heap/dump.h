/* Writing a snapshot as a part of the recording, with what there is to say of its quality. */
#pragma once

#include "profilers/heap/leak_search.h"
#include "profilers/heap/sampled.h"
#include "profilers/heap/snapshot.h"

/* The totals that only grow, at one moment. */
struct tally {
    uint64_t losses[LOSS_KINDS];
    struct sampled_sums sums;
};

struct tally tally_now(void);

struct dump {
    struct snapshot *snapshot;
    struct tally before, now; /* at the span's start, and at the snapshot */
    uint64_t mean_gap;        /* not 0 if anything in this span is an estimate */
    bool has_pools;
    const struct leak_search *search; /* or NULL */
    bool search_failed;
    struct text notes; /* elements of a JSON array */
};

bool dump_write(struct dump *dump, struct span *span, struct failure *failure);
