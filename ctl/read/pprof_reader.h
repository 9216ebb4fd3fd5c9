/* What pprof.c, which reads a profile's tables, shares with pprof_samples.c. */
#pragma once

#include "model/stack.h"
#include "read/reader.h"
#include "read/wire.h"

struct mapping {
    uint32_t module;
    uint64_t bias; /* from an address to its offset in the file */
};

struct location {
    uint32_t first, count; /* in inlined_frames, innermost first */
};

/* Of a stack's part that the last sample didn't have. */
struct new_location {
    uint32_t size; /* as in a stack_step */
    uint32_t number;
};

struct column {
    uint32_t metric; /* or NONE if it is left out */
    double scale;
};

struct pprof {
    struct reader *reader;
    struct profile *profile;
    const unsigned char *message; /* being read, for messages */
    bool faulty, has_allocs;
    uint32_t implied_thread; /* of the samples that name none */
    size_t named_counters;   /* how many of the reader's only_metrics the file has */
    size_t serial_locations; /* so many come first with the IDs 1, 2, ...; not in location_ids */
    uint64_t settings[PPROF_LAST_FIELD + 1]; /* the profile's own varint fields */
    VECTOR(const char *) strings;
    VECTOR(struct column) columns;
    VECTOR(struct mapping) mappings;
    VECTOR(struct function) functions;
    VECTOR(struct location) locations;
    VECTOR(uint32_t) outermost_frames; /* by location; mostly its only frame */
    VECTOR(uint32_t) inlined_frames;
    struct id_map mapping_ids, function_ids, location_ids;
    struct wire samples; /* their first unbroken run, which the early passes skip */
    VECTOR(unsigned char) ids, previous_ids; /* a sample's locations as varints, innermost first */
    VECTOR(struct new_location) new_locations; /* innermost first */
    struct stack_path path;
};

/* Only the first fault is reported. The pass then ends after the current message. */
void pprof_fault(struct pprof *pprof, const char *cause);

const char *pprof_string(struct pprof *pprof, uint64_t index);

static inline void pprof_numbers(struct pprof *pprof, struct wire message,
                                 uint64_t numbers[WIRE_NUMBERS])
{
    if (!wire_numbers(message, numbers))
        pprof_fault(pprof, "a message is malformed");
}

/* Adds the field to the profile if it is a sample. */
void pprof_read_sample(struct pprof *pprof, const struct field *field);
