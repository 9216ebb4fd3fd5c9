/* One file of a span. It appears in the recording whole or not at all. */
#pragma once

#include "output/span.h"
#include "util/failure.h"

struct part {
    int fd;              /* for a backend that writes by other means than part_write() */
    int error;           /* the first errno of a failed write */
    struct text details; /* members that the backend adds to the part's line in the index */
    struct span *span;
    const char *profiler;
    unsigned piece;
    const char *chosen_name;
    char name[256];
    bool is_neutral;
    struct text content; /* of a neutral part, until it is committed */
};

/* Opens a part. `suffix` ends its name, as in ".heap.pb.gz".
 *
 * Piece 0 holds the whole span so far, and replaces an earlier piece 0 of the span. Other pieces
 * add to each other. `name` is the user's choice of a file name, or NULL.
 */
bool part_open(struct part *part, struct span *span, const char *profiler, const char *suffix,
               unsigned piece, const char *name, struct failure *failure);

/* The same for piece 0, but the part of a short span is neutral. The backend then keeps out of it
 * what differs from run to run, such as times, thread ids and load addresses, so that it can share
 * a file with others (shared_file.h). It has no descriptor. */
bool part_open_sharable(struct part *part, struct span *span, const char *profiler,
                        const char *suffix, struct failure *failure);

/* Whether a user may choose this name: one that stays in the folder, and is none of ours. */
bool part_name_allowed(const char *name);

/* Replaces all but the characters that are harmless in a shell. */
void part_name_clean(char *name);

/* An error shows in part_commit(). */
void part_write(struct part *part, const void *bytes, size_t count);

/* Gives the file its name and enters it in the index. Releases the part, whatever the result. */
bool part_commit(struct part *part, struct failure *failure);
void part_discard(struct part *part);
