#include "load/waits.h"

#include <string.h>

#include "base/message.h"
#include "load/plumbing.h"
#include "model/amount.h"

static const char *const waiting_objects[] = {"/libc.so", "/libc-2",   "/libpthread", "/libstdc++.",
                                              "/libc++.", "/ld-linux", NULL};
static const char *const waiting_names[] = {"__gthread_", "__glibcxx_rwlock_", "parking_lot",
                                            "lock_api::", "absl::Mutex",       "boost::mutex",
                                            NULL};

/* A futex's arguments don't always tell these apart. The innermost match counts. */
static const char *const lock_names[] = {"lock_contended",
                                         "read_contended",
                                         "write_contended",
                                         "lock_slow",
                                         "lll_lock_wait",
                                         "mutex_cond_lock",
                                         NULL};
static const char *const condition_names[] = {"Condvar::", "Condvar>::", "pthread_cond_", NULL};

static bool contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

bool reason_is_valid(const char *word)
{
    const char *list = "";
    for (enum wait_reason reason = 0; reason < REASON_COUNT; reason++)
        list = intern_format("%s%s%s", list, reason ? ", " : "", wait_reason_name(reason));
    return wait_reason_named(word) != REASON_COUNT ||
           fail("there is no reason \"%s\"; choose from %s", intern_printable(word), list) == 0;
}

struct role {
    bool waits;
    enum wait_reason reason; /* that its name shows, or REASON_OTHER */
};

static struct role role_of(const struct function *function)
{
    const char *name = function->name;
    return (struct role){plumbing_is_runtime(name) || contains_any(name, waiting_names) ||
                             contains_any(function->object, waiting_objects),
                         contains_any(name, lock_names)        ? REASON_LOCK
                         : contains_any(name, condition_names) ? REASON_CONDITION
                                                               : REASON_OTHER};
}

static void clear_sample(struct profile *profile, size_t sample)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        profile->metrics.items[i].values[sample] = 0;
}

static void correct_reason(struct profile *profile, size_t position, enum wait_reason shown)
{
    struct sample *sample = &profile->samples.items[position];
    if (shown == REASON_OTHER ||
        (sample->wait.reason != REASON_LOCK && sample->wait.reason != REASON_CONDITION))
        return;
    sample->wait.reason = shown;
    if (shown == REASON_CONDITION && sample->wait.lock)
        clear_sample(profile, position);
}

void waits_resolve(struct profile *profile, bool raw_frames)
{
    AUTO_FREE struct role *roles = xcalloc(profile->functions.count, sizeof(*roles));
    for (size_t i = 0; i < profile->functions.count; i++)
        roles[i] = role_of(&profile->functions.items[i]);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        enum wait_reason shown = REASON_OTHER;
        uint32_t node = sample->node;
        if (sample->wait.reason == REASON_RUNNING || sample->wait.reason == REASON_READY)
            continue;
        for (; node != NONE && roles[node_frame(profile, node)->function].waits;
             node = profile->nodes.items[node].parent)
            if (shown == REASON_OTHER)
                shown = roles[node_frame(profile, node)->function].reason;
        correct_reason(profile, i, shown);
        if (node != NONE && !raw_frames)
            sample->node = node;
    }
}

static void hide_idle(struct profile *profile, struct metric *blocked)
{
    double hidden[REASON_COUNT] = {0}, total = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        enum wait_reason reason = profile->samples.items[i].wait.reason;
        if (reason_is_idle(reason)) {
            hidden[reason] += blocked->values[i] / profile->per;
            blocked->values[i] = 0;
        }
    }
    const char *list = "";
    for (enum wait_reason reason = 0; reason < REASON_COUNT; reason++) {
        total += hidden[reason];
        if (hidden[reason] > 0)
            list = intern_format("%s%s%s %s", list, list[0] ? ", " : "", wait_reason_name(reason),
                                 amount(hidden[reason], UNIT_NANOSECONDS).text);
    }
    if (total > 0)
        profile_note(profile,
                     "Only locks and the disk count as blocked here. Other waits took %s (%s); "
                     "--reason shows them.",
                     amount(total, UNIT_NANOSECONDS).text, list);
}

void waits_select(struct profile *profile, const struct selection *selection)
{
    bool wanted[REASON_COUNT + 1] = {0};
    for (size_t i = 0; i < selection->reasons.count; i++)
        wanted[wait_reason_named(selection->reasons.items[i])] = true;
    for (size_t i = 0; i < profile->samples.count && selection->reasons.count; i++)
        if (!wanted[profile->samples.items[i].wait.reason])
            clear_sample(profile, i);
    struct metric *blocked = profile_find_metric(profile, "blocked");
    if (blocked && selection->hides_idle && !selection->reasons.count && selection->by != BY_REASON)
        hide_idle(profile, blocked);
}

void profile_group_by_reason(struct profile *profile)
{
    profile_drop_stacks(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        enum wait_reason reason =
            profile->kind == PROFILE_WALL ? sample->wait.reason : REASON_RUNNING;
        sample->node = profile_lone_node(profile, intern(wait_reason_name(reason)));
    }
}
