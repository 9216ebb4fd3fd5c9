/* A process's life is a run of spans, each ended by dump, zero, exit or exec. A span's costs go to
 * disk as parts: files in the recording, each with a line in the index. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "protocol.h"
#include "util/text.h"

enum save_reason {
    SAVE_DUMP,
    SAVE_FLUSH,
    SAVE_STOP,
    SAVE_EXIT,
    SAVE_EXEC,
    SAVE_PEEK,
    SAVE_CHECKPOINT
};

/* What a command's reply says of the parts that it wrote. */
struct span_output {
    struct text files; /* elements of a JSON array */
    struct text parts; /* the same, for a peek, with a guarded memfd for each */
    int descriptors[PROTOCOL_DESCRIPTORS_MAX];
    size_t descriptor_count;
};

/* The span being saved. Parts are added to it with the functions of output/part.h. */
struct span {
    enum save_reason reason;
    const char *label;
    uint64_t number; /* within this process, from 1 */
    uint64_t start;  /* CLOCK_REALTIME, in nanoseconds */
    struct span_output *output;
    bool find_leaks;

    /* The whole life of a process image that ran for a moment, and is not the root of its tree.
     * There may be thousands, so it writes as little as it can. */
    bool is_short;
    struct text *end_line; /* for a short span: backends may add members */
};
