/* What the readers of all formats share. Each one adds a file's contents to a profile. */
#pragma once

#include <jansson.h>

#include "base/lines.h"
#include "model/profile.h"

/* The user's choice of threads or processes. */
struct id_filter {
    VECTOR(uint32_t) ids;
    VECTOR(const char *) names; /* interned */
    bool active, matched;
};

struct reader {
    const char *name; /* of the file, for messages */
    char *data;       /* ends in an extra NUL; a reader may change it */
    size_t size;
    struct profile *profile;
    uint32_t source;
    json_t *details; /* the recording's index line for the file, or NULL */
    struct id_filter threads, pids;

    /* Says whether a callgrind module's costs are needed line by line. NULL means always. */
    bool (*wants_positions)(void *context, const struct module *module);
    /* Says for how many bytes from an address on they may be added up. NULL means none. */
    uint64_t (*stretch)(void *context, const struct module *module, uint64_t address);
    void *context;
};

/* Knows the format by the content. These all return 0, or -1 with a message. */
int read_profile(struct reader *reader);

int read_callgrind(struct reader *reader);
int read_folded(struct reader *reader);
int read_gperftools(struct reader *reader);
int read_perf_script(struct reader *reader);
int read_pprof(struct reader *reader);

bool looks_like_callgrind(const char *line, const char *end);
bool looks_like_folded(const char *line, const char *end);
bool looks_like_gperftools(const char *data, size_t size);
bool looks_like_perf_script(struct lines lines);
bool looks_like_pprof(const char *data, size_t size);

/* How many bytes of a pprof file come before its first sample; `size` if that isn't in them. */
size_t pprof_size_before_samples(const char *data, size_t size);

/* `name` is interned, or NULL. */
bool id_filter_admits(struct id_filter *filter, uint32_t id, const char *name);
void id_filter_free(struct id_filter *filter);

/* Whether the samples of a thread are wanted. Counts those of an unknown thread as left out. */
bool reader_admits_thread(struct reader *reader, uint32_t thread, const char *name);

/* Like profile_metric(), but NONE after a message if there would be too many. */
uint32_t reader_metric(struct reader *reader, const char *name, enum unit unit);

/* Appends a sample of this file. */
uint32_t reader_add_sample(struct reader *reader, uint32_t node, uint32_t thread);

/* Report a fault at a byte, and return -1. */
int reader_fail_at(const struct reader *reader, size_t offset, const char *format, ...)
    PRINTF_LIKE(3, 4);
