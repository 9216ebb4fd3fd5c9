#include "load/waits.h"

#include <string.h>

#include "base/message.h"
#include "base/text.h"
#include "load/plumbing.h"
#include "model/amount.h"

static const char *const waiting_objects[] = {"/libc.so", "/libc-2",   "/libpthread", "/libstdc++.",
                                              "/libc++.", "/ld-linux", NULL};
static const char *const waiting_names[] = {"__gthread_", "__glibcxx_rwlock_", "parking_lot",
                                            "lock_api::", "absl::Mutex",       "boost::mutex",
                                            NULL};

/* The wrappers of libuv, GLib, APR, Python and Java, by how their names begin. */
static const char *const wrapper_starts[] = {"uv_mutex_",
                                             "uv_rwlock_",
                                             "uv_cond_",
                                             "uv_sem_",
                                             "uv__sem_",
                                             "g_mutex_",
                                             "g_rec_mutex_",
                                             "g_rw_lock_",
                                             "g_cond_",
                                             "apr_thread_mutex_",
                                             "apr_thread_rwlock_",
                                             "apr_thread_cond_",
                                             "PyThread_",
                                             "PosixSemaphore::",
                                             "os::PlatformMonitor::",
                                             "PlatformMonitor::",
                                             NULL};

/* A futex's arguments don't always tell these apart. The innermost match counts. */
static const char *const lock_names[] = {
    "lock_contended",  "read_contended",  "write_contended",      "lock_slow", "lll_lock_wait",
    "mutex_cond_lock", "pthread_rwlock_", "__atomic_semaphore::", NULL};
static const char *const condition_names[] = {"Condvar::", "Condvar>::", "pthread_cond_", NULL};

/* Runtimes park idle threads on semaphores. These say so from anywhere among the waiting frames. */
static const char *const idle_starts[] = {
    "uv_sem_wait",         "uv__sem_wait",
    "PosixSemaphore::",    "_queue_SimpleQueue_get",
    "py::Condition.wait:", "py::Thread._wait_for_tstate_lock:",
    "ThreadHandle_join",   NULL};

static bool contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool starts_with_any(const char *text, const char *const *starts)
{
    for (; *starts; starts++)
        if (starts_with(text, *starts))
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
    bool waits, idles, is_python;
    enum wait_reason reason; /* that its name shows, or REASON_OTHER */
};

/* Such as read() and poll() in a fortified build. */
static bool is_inlined_from_libc(const struct function *function)
{
    return strstr(function->file, "/usr/include/") && strstr(function->file, "/bits/");
}

static struct role role_of(const struct function *function)
{
    const char *name = function->name;
    bool is_python = starts_with(name, "py::");
    return (struct role){
        .waits = plumbing_is_runtime(name) || contains_any(name, waiting_names) ||
                 starts_with_any(name, wrapper_starts) || is_inlined_from_libc(function) ||
                 contains_any(function->object, waiting_objects) ||
                 (is_python && strstr(name, "/threading.py") && !strstr(name, "Thread.run:")),
        .idles = starts_with_any(name, idle_starts) || strstr(function->object, "/_queue.cpython"),
        .is_python = is_python,
        .reason = contains_any(name, lock_names)        ? REASON_LOCK
                  : contains_any(name, condition_names) ? REASON_CONDITION
                                                        : REASON_OTHER};
}

static void clear_sample(struct profile *profile, size_t sample)
{
    for (size_t i = 0; i < profile->metrics.count; i++)
        profile->metrics.items[i].values[sample] = 0;
}

/* The frames from a sleep out to the function that asked for it. */
struct waiting_frames {
    uint32_t caller; /* a node, or NONE */
    enum wait_reason reason;
};

static uint32_t parent_of(const struct profile *profile, uint32_t node)
{
    return profile->nodes.items[node].parent;
}

/* The Python function that the interpreter's frames from here on work for, or NONE. */
static uint32_t python_caller(const struct profile *profile, const struct role *roles,
                              uint32_t node)
{
    const char *object = node_function(profile, node)->object;
    while (node != NONE && node_function(profile, node)->object == object)
        node = parent_of(profile, node);
    return node != NONE && roles[node_frame(profile, node)->function].is_python ? node : NONE;
}

static struct waiting_frames skip_waiting_frames(const struct profile *profile,
                                                 const struct role *roles, uint32_t node,
                                                 bool has_python)
{
    enum wait_reason shown = REASON_OTHER;
    for (uint32_t python = NONE; node != NONE; node = parent_of(profile, node)) {
        const struct role *role = &roles[node_frame(profile, node)->function];
        if (role->idles)
            shown = REASON_CONDITION;
        if (has_python && !role->waits && (python == NONE || role->is_python || node < python))
            python = role->is_python ? NONE : python_caller(profile, roles, node);
        if (!role->waits && python == NONE)
            break;
        if (role->waits && shown == REASON_OTHER)
            shown = role->reason;
    }
    return (struct waiting_frames){node, shown};
}

static uint64_t lock_key(const struct sample *sample)
{
    return (uint64_t)sample->source << 47 ^ sample->wait.lock;
}

/* Whoever posts to an idle thread has held nothing up. */
static void clear_idle_holders(struct profile *profile, const struct id_map *idle_locks)
{
    const struct metric *waited = profile_find_metric(profile, "lock-wait");
    struct id_map real_locks = {0};
    for (size_t i = 0; waited && i < profile->samples.count; i++)
        if (waited->values[i] > 0)
            *id_map_slot(&real_locks, lock_key(&profile->samples.items[i])) = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint64_t key = lock_key(&profile->samples.items[i]);
        if (id_map_get(idle_locks, key) != NONE && id_map_get(&real_locks, key) == NONE)
            clear_sample(profile, i);
    }
    id_map_free(&real_locks);
}

void waits_resolve(struct profile *profile, bool raw_frames)
{
    AUTO_FREE struct role *roles = xcalloc(profile->functions.count, sizeof(*roles));
    struct id_map idle_locks = {0};
    bool has_python = false;
    for (size_t i = 0; i < profile->functions.count; i++) {
        roles[i] = role_of(&profile->functions.items[i]);
        has_python |= roles[i].is_python;
    }
    const struct metric *held = profile_find_metric(profile, "lock-held");
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample *sample = &profile->samples.items[i];
        enum wait_reason reason = sample->wait.reason;
        if (reason == REASON_RUNNING || reason == REASON_READY)
            continue;
        struct waiting_frames frames =
            skip_waiting_frames(profile, roles, sample->node, has_python);
        if (frames.caller != NONE && !raw_frames)
            sample->node = frames.caller;
        if (frames.reason == REASON_OTHER || (held && held->values[i] > 0) ||
            (reason != REASON_LOCK && reason != REASON_CONDITION))
            continue;
        sample->wait.reason = frames.reason;
        if (frames.reason == REASON_CONDITION && sample->wait.lock) {
            *id_map_slot(&idle_locks, lock_key(sample)) = 0;
            clear_sample(profile, i);
        }
    }
    clear_idle_holders(profile, &idle_locks);
    id_map_free(&idle_locks);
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
