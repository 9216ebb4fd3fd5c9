/* The heap tracker as a backend: its verbs. */

#include <string.h>
#include <strings.h>

#include "profilers/backend.h"
#include "profilers/heap/compiled_in.h"
#include "profilers/heap/direct_calls.h"
#include "profilers/heap/dump.h"
#include "profilers/heap/heap.h"
#include "profilers/heap/hooks.h"
#include "profilers/heap/pool.h"
#include "profilers/heap/pool_patches.h"
#include "profilers/heap/reclaim.h"
#include "profilers/heap/redirects.h"
#include "profilers/heap/thread_stacks.h"
#include "profilers/heap/tracker.h"
#include "profilers/heap/verify.h"
#include "util/clock.h"
#include "util/settings.h"

#define DEFAULT_GAP ((uint64_t)512 << 10)
#define GAP_MAX ((uint64_t)1 << 40)

/* Within what an exiting thread waits for, and a client by default. */
enum { EXIT_SEARCH_SECONDS = 25, DUMP_SEARCH_SECONDS = 50 };

enum { FIRST_BINDING = 1 << 16, BINDING_FACTOR = 4 };

static uint64_t mean_gap;      /* of the last start, or 0 for exact mode */
static uint64_t span_mean_gap; /* not 0 if anything in this span is an estimate */
static bool can_start, is_late, is_bypassed;
static bool has_missed_blocks; /* exact mode has not run ever since the program began */
static uint64_t next_binding;  /* at so many allocations */
static struct failure load_failure;
static struct tally at_span_start, at_last_save;
static struct snapshot last_snapshot;

static bool parse_mode(const char *text, uint64_t *gap, struct failure *failure)
{
    *gap = text && strcasecmp(text, "sampled") == 0 ? DEFAULT_GAP : 0;
    if (!text || *gap || strcasecmp(text, "exact") == 0 ||
        (parse_size(text, gap) && *gap > 0 && *gap <= GAP_MAX))
        return true;
    return fail_with(
        failure, "\"%.64s\" is no heap mode; give exact, sampled or a mean gap such as 256K", text);
}

static void heap_load(void)
{
    allocator_identify();
    const char *problem = verify_is_wanted() ? verify_load() : NULL;
    can_start =
        !problem || fail_with(&load_failure,
                              ENV_HEAP_CHECK " needs libunwind (%s); install libunwind8", problem);
}

static bool heap_patch(const struct options *options, struct failure *failure)
{
    const char *pools = option_value(options, "pool");
    if (option_is_on(options, "no-patching")) {
        compiled_in_forbid();
        stack_code_forbid();
    }
    return !pools || pool_patches_install(pools, failure);
}

static void heap_before_main(void)
{
    has_missed_blocks |= tracker_mode() != HEAP_EXACT;
}

static bool heap_start(const struct options *options, struct failure *failure)
{
    const char *wanted = option_value(options, "heap");
    uint64_t gap;
    if (!parse_mode(wanted ? wanted : setting(ENV_HEAP), &gap, failure))
        return false;
    if (!can_start) {
        *failure = load_failure;
        return false;
    }
    is_bypassed = !redirects_apply();
    if (!compiled_in_install(failure))
        return false;
    if (gap)
        sampled_set_gap(gap);
    if (!tracker_set_mode(gap ? HEAP_SAMPLED : HEAP_EXACT, verify_is_wanted()))
        return fail_with(failure, "no memory for the heap tracker's tables; raise \"ulimit -v\"");
    is_bypassed |= direct_calls_are_stuck();
    struct heap_levels levels = {0};
    heap_read_levels(&levels);
    next_binding = levels.allocs + FIRST_BINDING;
    has_missed_blocks |= gap != 0;
    mean_gap = gap;
    span_mean_gap = gap ? gap : span_mean_gap;
    return true;
}

static bool heap_stop(struct span *span, struct failure *failure)
{
    (void)span, (void)failure;
    has_missed_blocks = true;
    return tracker_set_mode(HEAP_OFF, false);
}

static bool wants_search(const struct span *span)
{
    return span->find_leaks || (setting_is_on(ENV_FIND_LEAKS) &&
                                (span->reason == SAVE_DUMP || span->reason == SAVE_EXIT));
}

static bool has_losses(void)
{
    for (size_t i = 0; i < LOSS_KINDS; i++)
        if (heap_losses[i])
            return true;
    return false;
}

static bool begin_search(struct leak_search *search, struct failure *why_not)
{
    if (span_mean_gap)
        return fail_with(why_not, "sampled mode doesn't know every block");
    return leak_search_begin(search, !has_missed_blocks && !has_losses() && !is_bypassed, why_not);
}

/* What holds for every part of this process. */
static void add_standing_notes(struct text *notes)
{
    struct failure note;
    if (is_late)
        json_string(notes, NULL, "Blocks from before the attach are not counted.");
    if (is_bypassed)
        json_string(
            notes, NULL,
            "Some calls could not be redirected: operator new, mappings, and modules opened "
            "with RTLD_DEEPBIND may be missing.");
    if (compiled_in_problem()) {
        fail_with(&note, "An allocator that is compiled in is not counted: %s.",
                  compiled_in_problem());
        json_string(notes, NULL, note.message);
    }
    if (compiled_in_is_programs_own())
        json_string(
            notes, NULL,
            "The program has its own malloc. Calls that the compiler inlined are not counted.");
    if (compiled_in_hides_mappings())
        json_string(notes, NULL, "The program has its own mmap, so its mappings may be missing.");
    if (pool_patches_problem()) {
        fail_with(&note, "A pool is not counted: %s.", pool_patches_problem());
        json_string(notes, NULL, note.message);
    }
}

static void add_search_notes(struct dump *dump, const struct failure *why_no_search)
{
    struct failure note;
    if (dump->search_failed) {
        fail_with(&note, "Lost blocks could not be searched for: %s.", why_no_search->message);
        json_string(&dump->notes, NULL, note.message);
    }
    if (dump->search && dump->search->is_lower_bound)
        json_string(
            &dump->notes, NULL,
            "More may be lost than is shown. Not all roots are known after a late start or a "
            "fork, or with an allocator other than glibc's, so pointers in freed memory count "
            "too.");
}

/* Whether a part would have only the usual metrics, and no caveat. */
static bool is_plain(const struct span *span)
{
    struct text notes = {0};
    add_standing_notes(&notes);
    bool has_notes = notes.length > 0 || notes.failed;
    text_free(&notes);
    return !has_notes && !span_mean_gap && !wants_search(span) && !pool_patches_are_installed();
}

/* The search comes first, so that the snapshot has every block that it finds lost. */
static bool heap_save(struct span *span, struct failure *failure)
{
    bool is_empty = sites_first() == sites_end() && !has_losses();
    if (is_empty && span->reason == SAVE_EXEC)
        return true;
    if (is_empty && span->is_short && is_plain(span)) {
        json_boolean(span->end_line, "empty_heap", true);
        return true;
    }
    struct leak_search search = {0};
    struct failure why_no_search;
    bool searches = wants_search(span) && begin_search(&search, &why_no_search);
    snapshot_free(&last_snapshot);
    bool done =
        snapshot_begin(&last_snapshot, span->reason == SAVE_DUMP || span->reason == SAVE_EXEC) ||
        fail_with(failure, "no memory for a heap dump; raise \"ulimit -v\"");
    at_last_save = tally_now();
    searches = done && searches &&
               leak_search_finish(
                   &search, span->reason == SAVE_EXIT ? EXIT_SEARCH_SECONDS : DUMP_SEARCH_SECONDS,
                   &why_no_search);
    struct dump dump = {.snapshot = &last_snapshot,
                        .before = at_span_start,
                        .now = at_last_save,
                        .mean_gap = span_mean_gap,
                        .has_pools = pool_patches_are_installed(),
                        .search = searches ? &search : NULL,
                        .search_failed = done && wants_search(span) && !searches};
    add_standing_notes(&dump.notes);
    add_search_notes(&dump, &why_no_search);
    done = done && dump_write(&dump, span, failure);
    text_free(&dump.notes);
    leak_search_free(&search);
    return done;
}

static void heap_reset(bool saved)
{
    if (!tracker_has_begun())
        return;
    saved &= last_snapshot.seen != NULL;
    snapshot_end_span(saved ? &last_snapshot : NULL);
    if (saved) {
        reclaim_idle_sites(&last_snapshot);
        tracker_drop_empty_tables(last_snapshot.has_exact_blocks);
    }
    snapshot_free(&last_snapshot);
    at_span_start = saved ? at_last_save : tally_now();
    if (!mean_gap && sampled_blocks()->used == 0)
        span_mean_gap = 0;
}

/* A binding pays only in a process that allocates a lot, and the loader binds calls lazily. So it
 * waits for the allocations, and is repeated ever more rarely, when the thread is awake anyway. */
static uint64_t heap_tick(uint64_t now)
{
    struct heap_levels levels;
    (void)now;
    if (tracker_direct_mode != HEAP_OFF && heap_read_levels(&levels) &&
        levels.allocs >= next_binding) {
        hooks_bind_directly();
        next_binding = levels.allocs * BINDING_FACTOR;
    }
    return NEVER;
}

static void heap_status(struct text *json)
{
    if (tracker_mode() == HEAP_OFF)
        return;
    json_string(json, "mode", mean_gap ? "sampled" : "exact");
    if (mean_gap)
        json_integer(json, "sampling_gap", (int64_t)mean_gap);
}

static void heap_after_fork(bool in_child)
{
    if (!in_child)
        return;
    has_missed_blocks = true;
    tracker_after_fork();
    snapshot_after_fork();
    snapshot_free(&last_snapshot);
    at_span_start = tally_now();
    span_mean_gap = mean_gap;
}

/* Forgets the live blocks, whose frees may have been missed since a detach. */
static void heap_attach(void)
{
    is_late = has_missed_blocks = true;
    pool_patches_forget_problem();
    allocator_bind();
    if (tracker_has_begun()) {
        tracker_forget_live();
        heap_reset(false);
    }
}

const struct backend heap_backend = {
    .name = "heap",
    .kind = BACKEND_DEFAULT,
    .can_peek = true,
    .options = {"heap"},
    .setting = ENV_HEAP,
    .load = heap_load,
    .before_main = heap_before_main,
    .patch = heap_patch,
    .probe = allocator_is_hooked,
    .start = heap_start,
    .stop = heap_stop,
    .save = heap_save,
    .reset = heap_reset,
    .status = heap_status,
    .tick = heap_tick,
    .after_fork = heap_after_fork,
    .attach = heap_attach,
    .detach = redirects_undo,
    .leave = tracker_stop_following,
    .read_levels = heap_read_levels,
    .wake_at_live = level_set_alarm,
    .before_new_thread = thread_stacks_before_create,
    .after_new_thread = thread_stacks_after_create,
    .thread_ending = thread_stacks_ending,
    .pool_allocated = pool_allocated,
    .pool_freed = pool_freed,
};
