#include "analyze/locks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "recording/index.h"

/* The time of one function at one lock. */
struct pair {
    uint32_t lock, function;
    double waited, held;
};

struct gathering {
    const struct profile *profile;
    struct id_map lock_ids, pair_ids;
    struct lock_costs locks;
    VECTOR(struct pair) pairs;
};

static const char *name_of(const struct profile *profile, const struct sample *sample)
{
    const struct source *source = &profile->sources.items[sample->source];
    size_t i;
    json_t *lock;
    json_array_foreach (json_object_get(source->details, "locks"), i, lock)
        if ((uint64_t)details_integer(lock, "address") == sample->wait.lock &&
            details_text(lock, "name")[0])
            return intern(details_text(lock, "name"));
    const char *address = intern_format("0x%" PRIx64, (uint64_t)sample->wait.lock);
    return source->pid ? intern_format("%s in %d", address, source->pid) : address;
}

static double value_of(const struct profile *profile, const char *metric, size_t sample)
{
    const struct metric *found = profile_find_metric(profile, metric);
    return found ? found->values[sample] : 0;
}

static void add_sample(struct gathering *gathering, size_t position)
{
    const struct profile *profile = gathering->profile;
    const struct sample *sample = &profile->samples.items[position];
    double waited = value_of(profile, "lock-wait", position),
           held = value_of(profile, "lock-held", position);
    if (waited == 0 && held == 0)
        return;
    const char *name = name_of(profile, sample);
    uint32_t *id = id_map_slot(&gathering->lock_ids, (uintptr_t)name);
    if (*id >= gathering->locks.count) {
        *id = gathering->locks.count;
        VECTOR_PUSH(gathering->locks, (struct lock_cost){.name = name});
    }
    struct lock_cost *lock = &gathering->locks.items[*id];
    lock->waited += waited / profile->per;
    lock->waits += value_of(profile, "lock-waits", position) / profile->per;
    lock->longest = fmax(lock->longest, value_of(profile, "lock-longest", position));

    uint32_t function = node_frame(profile, sample->node)->function;
    uint32_t *pair = id_map_slot(&gathering->pair_ids, id_pair(*id, function));
    if (*pair >= gathering->pairs.count) {
        *pair = gathering->pairs.count;
        VECTOR_PUSH(gathering->pairs, (struct pair){.lock = *id, .function = function});
    }
    gathering->pairs.items[*pair].waited += waited;
    gathering->pairs.items[*pair].held += held;
}

static struct gathering gather(const struct profile *profile)
{
    struct gathering gathering = {.profile = profile};
    for (size_t i = 0; profile->kind == PROFILE_WALL && i < profile->samples.count; i++)
        if (profile->samples.items[i].wait.lock)
            add_sample(&gathering, i);
    id_map_free(&gathering.lock_ids);
    id_map_free(&gathering.pair_ids);

    AUTO_FREE struct pair *most = xcalloc(gathering.locks.count, sizeof(*most));
    for (size_t i = 0; i < gathering.pairs.count; i++) {
        const struct pair *pair = &gathering.pairs.items[i];
        struct lock_cost *lock = &gathering.locks.items[pair->lock];
        if (pair->waited > most[pair->lock].waited) {
            most[pair->lock].waited = pair->waited;
            lock->waiter = &profile->functions.items[pair->function];
        }
        if (pair->held > most[pair->lock].held) {
            most[pair->lock].held = pair->held;
            lock->holder = &profile->functions.items[pair->function];
        }
    }
    return gathering;
}

static int compare_locks(const void *left, const void *right)
{
    const struct lock_cost *a = left, *b = right;
    return ORDER(b->waited, a->waited);
}

struct lock_costs lock_costs(const struct profile *profile)
{
    struct gathering gathering = gather(profile);
    free(gathering.pairs.items);
    if (gathering.locks.count > 0)
        qsort(gathering.locks.items, gathering.locks.count, sizeof(struct lock_cost),
              compare_locks);
    return gathering.locks;
}

const struct function **lock_holders_by_waiter(const struct profile *profile)
{
    struct gathering gathering = gather(profile);
    const struct function **holders = xcalloc(profile->functions.count, sizeof(void *));
    AUTO_FREE double *most = xcalloc(profile->functions.count, sizeof(double));
    for (size_t i = 0; i < gathering.pairs.count; i++) {
        const struct pair *pair = &gathering.pairs.items[i];
        if (pair->waited > most[pair->function]) {
            most[pair->function] = pair->waited;
            holders[pair->function] = gathering.locks.items[pair->lock].holder;
        }
    }
    free(gathering.pairs.items);
    free(gathering.locks.items);
    return holders;
}
