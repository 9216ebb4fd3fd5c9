/* The CPU time of each distinct stack of each thread.
 *
 * Records lie end to end in one growing block, and are known by their position in it. A hash index
 * finds them, and a list runs through each thread's. Safe in a signal handler; the caller locks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    SAMPLES_BYTES_MAX = 64 << 20,
    SAMPLES_THREADS_MAX = 4096, /* later threads share the id 0 */
    THREAD_NAME_SIZE = 16,
};

struct sample_record {
    uint64_t hash;
    uint64_t time, saved_time; /* nanoseconds; the second as of samples_mark_saved() */
    uint32_t next;             /* of its thread, or 0 */
    uint16_t thread, depth;
    void *frames[];
};

struct sample_thread {
    pid_t id;
    uint32_t first; /* record, or 0 */
    char name[THREAD_NAME_SIZE];
};

/* Zero it to begin with. */
struct samples {
    uint64_t *words;
    size_t word_count, word_capacity;
    uint32_t *index;
    size_t record_count, index_size;
    struct sample_thread *threads;
    size_t thread_count, thread_capacity;
};

/* False if the table is full. */
bool samples_add(struct samples *samples, pid_t thread, const char name[THREAD_NAME_SIZE],
                 void *const *frames, size_t depth, uint64_t time);

/* NULL for position 0, which ends a list. */
struct sample_record *samples_at(const struct samples *samples, uint32_t position);

void samples_mark_saved(struct samples *samples);

/* Keeps only the time that was added since samples_mark_saved(). */
void samples_drop_saved(struct samples *samples);
void samples_free(struct samples *samples);
