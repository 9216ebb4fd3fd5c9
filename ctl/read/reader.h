/* Readers add the bytes of one file to a profile. They open no files, and look up no symbols.
 *
 * To add a format, define its struct input_format in a new file and list it in formats.c.
 */
#pragma once

#include "base/lines.h"
#include "model/patterns.h"

struct reader {
    const char *name; /* of the file, for messages */
    char *data;       /* ends in an extra NUL; a reader may change it */
    size_t size;
    struct profile *profile;

    /* A callgrind file has a cost for each instruction, which is more than most commands need.
     * These say whether a module's positions are needed at all, and for how many bytes from an
     * address on the costs may be added up. If they are NULL, every position is kept. */
    bool (*wants_positions)(void *context, const struct module *module);
    uint64_t (*mergeable_size)(void *context, const struct module *module, uint64_t address);
    void *context;

    /* If not NULL, a heap dump that has all these metrics may leave out those that are neither
     * named here nor shown by default. */
    const struct word_list *only_metrics;

    /* Set by read_profile(). */
    uint32_t source;
    size_t released;           /* how many bytes of the data have been given back */
    uint64_t metrics;          /* a bit for each metric that the file has */
    struct id_map process_ids; /* the sources of a file that holds several processes */
};

/* Recognises the format by the content. Returns 0, or -1 with a message. */
int read_profile(struct reader *reader, struct source source);

/* In place of all files: the heap profile of a process that allocated nothing. */
void read_empty_heap(struct reader *reader, struct source source);

/* A binary format is recognised by its bytes, and a text format by its lines, beginning with the
 * current one, which is the first that is not a comment. */
struct input_format {
    const char *name;
    bool (*matches_bytes)(const char *data, size_t size);
    bool (*matches_lines)(struct lines lines);
    int (*read)(struct reader *reader); /* returns 0, or -1 with a message */
    bool is_graph;                      /* it has calls instead of stacks */
};

/* How many bytes of a pprof file come before its first sample; `size` if that isn't in them. */
size_t pprof_size_before_samples(const char *data, size_t size);

/* The rest is for the formats. */

#define GO_TEXT_PROFILE \
    "one of Go's text profiles; fetch it without \"?debug=\", as pprof's protobuf"

static inline struct source *reader_source(const struct reader *reader)
{
    return &reader->profile->sources.items[reader->source];
}

/* Says which process the next samples belong to. `thread_name` is interned, or NULL. */
void reader_set_process(struct reader *reader, int pid, const char *thread_name);

/* Like profile_metric(), but NONE after a message if there would be too many. Set the profile's
 * kind first: a known metric of that profiler gets its kind and display from the table. Of other
 * metrics, give one DISPLAY_BY_DEFAULT, or the user has to name it. */
uint32_t reader_metric(struct reader *reader, const char *name, enum unit unit);

/* Says that the data before `at` will not be read again. Shows progress, and frees that memory. */
void reader_advance(struct reader *reader, const char *at);

/* Appends a sample of this file. */
uint32_t reader_add_sample(struct reader *reader, uint32_t node, uint32_t thread);

/* Counts what the file lacks. A format has one reason at most. */
void reader_count_dropped(struct reader *reader, const char *reason, double count);

/* Reports a fault at a byte, and returns -1. */
int reader_fail_at(const struct reader *reader, size_t offset, const char *format, ...)
    PRINTF_LIKE(3, 4);
