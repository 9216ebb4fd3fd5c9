#include "profilers/cpu/samples.h"

#include <string.h>

#include "util/pages.h"

enum { FIRST_INDEX_SIZE = 1024, HEADER_WORDS = sizeof(struct sample_record) / sizeof(uint64_t) };

/* Positions count from 1. */
struct sample_record *samples_at(const struct samples *samples, uint32_t position)
{
    return position ? (struct sample_record *)&samples->words[position - 1] : NULL;
}

/* Returns its position in the array, or -1. The threads that came last are the likeliest. */
static int find_thread(struct samples *samples, pid_t id)
{
    for (size_t i = samples->thread_count; i-- > 0;)
        if (samples->threads[i].id == id)
            return (int)i;
    if (id != 0 && samples->thread_count >= SAMPLES_THREADS_MAX)
        return find_thread(samples, 0);
    if (!pages_reserve(&samples->threads, &samples->thread_capacity, samples->thread_count + 1,
                       sizeof(*samples->threads)))
        return -1;
    samples->threads[samples->thread_count] = (struct sample_thread){.id = id};
    return (int)samples->thread_count++;
}

static uint64_t hash_stack(int thread, void *const *frames, size_t depth)
{
    uint64_t hash = thread;
    for (size_t i = 0; i < depth; i++) {
        hash = (hash ^ (uintptr_t)frames[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

/* The index's slot for a stack: the one that holds it, or else an empty one. */
static uint32_t *find_slot(const struct samples *samples, uint64_t hash, int thread,
                           void *const *frames, size_t depth)
{
    for (size_t i = hash;; i++) {
        uint32_t *slot = &samples->index[i & (samples->index_size - 1)];
        const struct sample_record *record = samples_at(samples, *slot);
        if (!record ||
            (record->hash == hash && record->thread == thread && record->depth == depth &&
             memcmp(record->frames, frames, depth * sizeof(*frames)) == 0))
            return slot;
    }
}

static bool grow_index(struct samples *samples)
{
    uint32_t *old = samples->index;
    size_t old_size = samples->index_size, size = old ? 2 * old_size : FIRST_INDEX_SIZE;
    uint32_t *index = pages_map(size * sizeof(*index));
    if (!index)
        return false;
    samples->index = index;
    samples->index_size = size;
    for (size_t i = 0; old && i < old_size; i++) {
        const struct sample_record *record = samples_at(samples, old[i]);
        if (record)
            *find_slot(samples, record->hash, record->thread, record->frames, record->depth) =
                old[i];
    }
    pages_unmap(old, old_size * sizeof(*old));
    return true;
}

/* Returns the new record's position, or 0. */
static uint32_t append(struct samples *samples, uint64_t hash, int thread, void *const *frames,
                       size_t depth)
{
    size_t end = samples->word_count + HEADER_WORDS + depth;
    if (end * sizeof(uint64_t) > SAMPLES_BYTES_MAX ||
        !pages_reserve(&samples->words, &samples->word_capacity, end, sizeof(uint64_t)))
        return 0;
    uint32_t position = samples->word_count + 1;
    struct sample_record *record = samples_at(samples, position);
    *record = (struct sample_record){
        .hash = hash, .next = samples->threads[thread].first, .thread = thread, .depth = depth};
    memcpy(record->frames, frames, depth * sizeof(*frames));
    samples->threads[thread].first = position;
    samples->word_count = end;
    samples->record_count++;
    return position;
}

bool samples_add(struct samples *samples, pid_t id, const char name[THREAD_NAME_SIZE],
                 void *const *frames, size_t depth, uint64_t time)
{
    int thread = find_thread(samples, id);
    if (thread < 0 || (2 * samples->record_count >= samples->index_size && !grow_index(samples)))
        return false;
    if (samples->threads[thread].id == id)
        memcpy(samples->threads[thread].name, name, THREAD_NAME_SIZE);
    uint64_t hash = hash_stack(thread, frames, depth);
    uint32_t *slot = find_slot(samples, hash, thread, frames, depth);
    if (!*slot)
        *slot = append(samples, hash, thread, frames, depth);
    if (*slot)
        samples_at(samples, *slot)->time += time;
    return *slot != 0;
}

void samples_mark_saved(struct samples *samples)
{
    for (size_t i = 0; i < samples->index_size; i++) {
        struct sample_record *record = samples_at(samples, samples->index[i]);
        if (record)
            record->saved_time = record->time;
    }
}

void samples_drop_saved(struct samples *samples)
{
    struct samples rest = {0};
    for (size_t i = 0; i < samples->index_size; i++) {
        const struct sample_record *record = samples_at(samples, samples->index[i]);
        if (!record || record->time == record->saved_time)
            continue;
        const struct sample_thread *thread = &samples->threads[record->thread];
        samples_add(&rest, thread->id, thread->name, record->frames, record->depth,
                    record->time - record->saved_time);
    }
    samples_free(samples);
    *samples = rest;
}

void samples_free(struct samples *samples)
{
    pages_unmap(samples->words, samples->word_capacity * sizeof(*samples->words));
    pages_unmap(samples->index, samples->index_size * sizeof(*samples->index));
    pages_unmap(samples->threads, samples->thread_capacity * sizeof(*samples->threads));
    *samples = (struct samples){0};
}
