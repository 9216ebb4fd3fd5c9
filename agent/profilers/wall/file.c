#include "profilers/wall/file.h"

#include <string.h>

#include "os/glibc.h"
#include "os/modules.h"
#include "output/pprof.h"
#include "profilers/cpu/sampler.h"
#include "profilers/wall/pace.h"
#include "unwind/stacks.h"
#include "util/pages.h"

enum {
    VALUE_WALL,
    VALUE_BLOCKED,
    VALUE_LOCK_WAIT,
    VALUE_LOCK_HELD,
    VALUE_LOCK_WAITS,
    VALUE_LOCK_LONGEST,
    VALUE_SAMPLES,
    VALUE_COUNT
};
enum { LABEL_THREAD, LABEL_REASON, LABEL_LOCK, LABEL_START, LABEL_DURATION };
enum { GLOBAL_LOCKS_MAX = 256 };

static const struct pprof_type types[VALUE_COUNT] = {
    {"wall", "nanoseconds"},      {"blocked", "nanoseconds"}, {"lock-wait", "nanoseconds"},
    {"lock-held", "nanoseconds"}, {"lock-waits", "count"},    {"lock-longest", "nanoseconds"},
    {"wall-samples", "count"},
};

struct entry {
    struct stack_key key; /* `detail` is the reason */
    uint64_t values[VALUE_COUNT];
    uint64_t lock, start, duration;
};

struct entries {
    const struct tally *tally;
    struct entry *items;
    size_t count, capacity;
    uint64_t *cpu_sampled; /* by thread */
    bool failed, has_borrowed;
};

static void add_entry(struct entries *entries, struct entry entry)
{
    if (pages_reserve(&entries->items, &entries->capacity, entries->count + 1, sizeof(entry)))
        entries->items[entries->count++] = entry;
    else
        entries->failed = true;
}

static uint64_t part_of(uint64_t whole, uint64_t part, uint64_t of)
{
    return (uint64_t)((double)whole * (double)part / (double)of);
}

static uint64_t time_asleep(const struct tallied_thread *thread)
{
    uint64_t awake = thread->running + thread->ready;
    return thread->life > awake ? thread->life - awake : 0;
}

static void add_awake(struct entries *entries, const struct tallied_thread *thread, uint32_t node,
                      uint64_t part, uint64_t of, uint64_t samples)
{
    const uint64_t times[] = {[REASON_RUNNING] = thread->running, [REASON_READY] = thread->ready};
    for (size_t reason = 0; reason < COUNT_OF(times); reason++)
        if (times[reason])
            add_entry(entries,
                      (struct entry){{thread->tid, node, reason},
                                     .values = {[VALUE_WALL] = part_of(times[reason], part, of),
                                                [VALUE_SAMPLES] = samples}});
}

static void add_cpu_stacks(struct entries *entries, const struct stack_sums *sums)
{
    const struct tally *tally = entries->tally;
    for (const struct stack_sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
        const struct tallied_thread *thread = tally_find_thread(tally, sum->key.tid);
        if (thread)
            entries->cpu_sampled[thread - tally->threads] += sum->time;
    }
    for (const struct stack_sum *sum = sums->items; sum < sums->items + sums->count; sum++) {
        const struct tallied_thread *thread = tally_find_thread(tally, sum->key.tid);
        if (thread && sum->time)
            add_awake(entries, thread, sum->key.node, sum->time,
                      entries->cpu_sampled[thread - tally->threads], sum->count);
    }
}

static bool is_brief(const struct tallied_thread *thread)
{
    enum { SLEEPS_SEEN_MAX = 2 };
    return thread->sleeps_seen <= SLEEPS_SEEN_MAX && thread->life < LONGEST_PERIOD;
}

/* Most threads of a server that starts one for each request end between two looks. The few that a
 * look met are a sample of them all, so the nearest of its kind stands for one that none met. */
static const struct tallied_thread *seen_alike(const struct tally *tally, size_t position)
{
    enum { DISTANCE_MAX = 256 };
    const struct tallied_thread *thread = &tally->threads[position];
    if (!is_brief(thread) || thread->routine_node == NODE_WHOLE_ROOT)
        return NULL;
    for (size_t step = 2; step / 2 <= DISTANCE_MAX; step++) {
        size_t at = step % 2 ? position + step / 2 : position - step / 2;
        const struct tallied_thread *other = at < tally->thread_count ? &tally->threads[at] : NULL;
        if (other && other->seen_asleep && is_brief(other) &&
            other->routine_node == thread->routine_node &&
            strncmp(other->name, thread->name, THREAD_NAME_SIZE) == 0)
            return other;
    }
    return NULL;
}

/* What else was never seen goes to the function that the thread was started with. */
static void add_unseen(struct entries *entries)
{
    for (size_t i = 0; i < entries->tally->thread_count; i++) {
        const struct tallied_thread *thread = &entries->tally->threads[i];
        uint64_t asleep = time_asleep(thread);
        if (!entries->cpu_sampled[i])
            add_awake(entries, thread, thread->routine_node, 1, 1, 0);
        if (thread->seen_asleep || !asleep)
            continue;
        const struct tallied_thread *alike = seen_alike(entries->tally, i);
        struct stack_key key =
            alike ? alike->last_sleep : (struct stack_key){0, thread->routine_node, REASON_OTHER};
        key.tid = thread->tid;
        add_entry(entries,
                  (struct entry){key, .values = {[VALUE_WALL] = asleep, [VALUE_BLOCKED] = asleep}});
        entries->has_borrowed |= alike != NULL;
    }
}

static void add_sleeps(struct entries *entries)
{
    const struct tally *tally = entries->tally;
    for (size_t i = 0; i < tally->sleeps.count; i++) {
        const struct stack_sum *sum = &tally->sleeps.items[i];
        const struct tallied_thread *thread = tally_find_thread(tally, sum->key.tid);
        uint64_t time =
            sum->time ? part_of(time_asleep(thread), sum->time, thread->seen_asleep) : 0;
        if (time)
            add_entry(entries, (struct entry){sum->key, .values = {[VALUE_WALL] = time,
                                                                   [VALUE_BLOCKED] = time,
                                                                   [VALUE_SAMPLES] = sum->count}});
    }
    uint64_t to_realtime = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_MONOTONIC);
    for (size_t i = 0; i < tally->stretch_count; i++)
        add_entry(entries, (struct entry){tally->stretches[i].key,
                                          .start = tally->stretches[i].start + to_realtime,
                                          .duration = tally->stretches[i].duration});
}

static void add_lock(struct entries *entries, struct stack_sum sum, size_t value)
{
    struct entry entry = {
        {sum.key.tid, sum.key.node, REASON_LOCK},
        .values = {[VALUE_LOCK_WAITS] = sum.count, [VALUE_LOCK_LONGEST] = sum.longest},
        .lock = sum.key.detail};
    entry.values[value] = sum.time;
    if (sum.time)
        add_entry(entries, entry);
}

static void add_locks(struct entries *entries)
{
    const struct tally *tally = entries->tally;
    for (size_t i = 0; i < tally->thread_count; i++)
        add_lock(entries, tally_open_wait(tally, &tally->threads[i]), VALUE_LOCK_WAIT);
    for (size_t i = 0; i < tally->lock_waits.count; i++)
        add_lock(entries, tally->lock_waits.items[i], VALUE_LOCK_WAIT);
    for (size_t i = 0; i < tally->lock_holds.count; i++)
        add_lock(entries, tally->lock_holds.items[i], VALUE_LOCK_HELD);
}

static uint32_t stack_of(void *context, uint32_t number)
{
    return ((const struct entries *)context)->items[number].key.node;
}

static void fill(void *context, uint32_t number, struct pprof_sample *sample)
{
    const struct entry *entry = &((const struct entries *)context)->items[number];
    for (size_t i = 0; i < VALUE_COUNT; i++)
        sample->values[i] = entry->values[i];
    sample->labels[LABEL_THREAD] = entry->key.tid;
    sample->labels[LABEL_REASON] = entry->key.detail;
    sample->labels[LABEL_LOCK] = entry->lock;
    sample->labels[LABEL_START] = entry->start;
    sample->labels[LABEL_DURATION] = entry->duration;
    sample->label_count = 1 + (entry->duration ? LABEL_DURATION
                               : entry->lock   ? LABEL_LOCK
                                               : LABEL_REASON);
}

static const struct module *module_within(const struct found_object *object)
{
    for (size_t i = 0; i < modules_count(); i++) {
        const struct module *module = modules_at(i);
        struct found_object holder;
        if (!module->unloaded &&
            glibc_find_object((void *)(module->end - getpagesize()), &holder) &&
            holder.map == object->map)
            return module;
    }
    return NULL;
}

/* The client names a lock that lies in an object's data by that object's symbols. */
static void describe_global_locks(struct text *json, const struct entries *entries)
{
    struct stack_sums seen = {0};
    json_open(json, "locks", '[');
    for (size_t i = 0; i < entries->count && seen.count < GLOBAL_LOCKS_MAX; i++) {
        struct stack_key key = {.detail = entries->items[i].lock};
        struct found_object object;
        if (!key.detail || stack_sums_find(&seen, key) ||
            !glibc_find_object((void *)key.detail, &object))
            continue;
        const struct module *module = module_within(&object);
        if (!module || !stack_sums_get(&seen, key))
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "address", (int64_t)key.detail);
        json_string(json, "path", module->path);
        json_string(json, "build_id", module->build_id);
        json_integer(json, "linked", (int64_t)(key.detail - object.map->l_addr));
        json_close(json, '}');
    }
    json_close(json, ']');
    stack_sums_free(&seen);
}

static void describe_notes(struct text *json, const struct entries *entries)
{
    const struct tally *tally = entries->tally;
    json_open(json, "notes", '[');
    if (entries->has_borrowed)
        json_string(json, NULL,
                    "Some threads ended before they were seen asleep. Their stacks are estimates, "
                    "from other brief threads with the same name and start function.");
    if (tally->lacks_stacks)
        json_string(json, NULL,
                    "/proc hid where some threads slept, as it does for threads that begin after "
                    "a change of user; that time goes to the function that each was started with.");
    if (tally->lacks_ready)
        json_string(json, NULL,
                    "/proc had no schedstat, so time waiting for a CPU counts as blocked.");
    if (tally->has_estimated_locks)
        json_string(json, NULL,
                    "Lock waits of under 1 ms were too many to take a stack for each, so their "
                    "figures are estimates.");
    json_close(json, ']');
    if (tally->lost) {
        json_open(json, "dropped", '{');
        json_integer(json, "waits past the table's limit", (int64_t)tally->lost);
        json_close(json, '}');
    }
}

static void describe(struct text *json, const struct entries *entries)
{
    json_open(json, "totals", '{');
    for (size_t value = VALUE_WALL; value <= VALUE_LOCK_WAITS; value++) {
        uint64_t total = 0;
        for (size_t i = 0; i < entries->count; i++)
            total += entries->items[i].values[value];
        json_integer(json, types[value].name, (int64_t)total);
    }
    json_close(json, '}');
    json_open(json, "threads", '[');
    for (size_t i = 0; i < entries->tally->thread_count; i++) {
        json_open(json, NULL, '{');
        json_integer(json, "tid", entries->tally->threads[i].tid);
        json_string(json, "name", entries->tally->threads[i].name);
        json_close(json, '}');
    }
    json_close(json, ']');
    describe_global_locks(json, entries);
    describe_notes(json, entries);
}

void wall_file_write(struct part *part, const struct tally *tally)
{
    static const char *const reasons[] = {WAIT_REASONS(WAIT_REASON_NAME) NULL};
    size_t sampled_size = (tally->thread_count + 1) * sizeof(uint64_t);
    struct entries entries = {.tally = tally, .cpu_sampled = pages_map(sampled_size)};
    if (!entries.cpu_sampled) {
        part->error = ENOMEM;
        return;
    }
    const struct samples *on_cpu = sampler_hold_as_saved();
    if (on_cpu) {
        add_cpu_stacks(&entries, &on_cpu->stacks);
        sampler_release();
    }
    add_unseen(&entries);
    add_sleeps(&entries);
    add_locks(&entries);
    modules_refresh();
    pprof_write(part, &(struct pprof_source){
                          .types = types,
                          .type_count = VALUE_COUNT,
                          .default_type = VALUE_WALL,
                          .period_type = types[VALUE_WALL],
                          .label_keys = {"thread", "reason", "lock", "start", "duration"},
                          .label_texts = {[LABEL_REASON] = reasons},
                          .end = entries.count,
                          .context = &entries,
                          .stack = stack_of,
                          .fill = fill});
    describe(&part->details, &entries);
    if (entries.failed)
        part->error = ENOMEM;
    pages_unmap(entries.items, entries.capacity * sizeof(*entries.items));
    pages_unmap(entries.cpu_sampled, sampled_size);
}
