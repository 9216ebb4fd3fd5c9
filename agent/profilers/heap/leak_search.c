#include "profilers/heap/leak_search.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#include "os/glibc.h"
#include "os/helper_process.h"
#include "os/proc.h"
#include "os/threads.h"
#include "profilers/heap/allocator.h"
#include "profilers/heap/early_blocks.h"
#include "profilers/heap/leak_roots.h"
#include "profilers/heap/mappings.h"
#include "profilers/heap/shadow.h"
#include "unwind/tables.h"
#include "unwind/unwinder.h"
#include "util/clock.h"

enum { STOPS_MAX = 20 };

struct job {
    struct roots roots;
    struct leak_report *report;
};

static void search_copy(void *pointer)
{
    const struct job *job = pointer;
    struct marks marks;
    const char *problem = roots_mark_all(&job->roots, &marks);
    if (!problem && !holders_report(&marks, job->report))
        problem = "there was no memory for it";
    snprintf(job->report->problem, sizeof(job->report->problem), "%s", problem ? problem : "");
}

/* The agent's own frames are left out, since what they haven't overwritten may be old pointers. */
static void describe_caller(struct paused_thread *caller)
{
    if (gettid() == threads_agent_id())
        return;
    ucontext_t context = {0};
    getcontext(&context);
    struct registers registers = registers_of_context(&context);
    unwind_out_of_agent(&registers);
    caller->tid = gettid();
    caller->sp = registers.values[ARCH_SP];
    caller->thread_pointer = (uintptr_t)__builtin_thread_pointer();
    for (unsigned i = 0; i < ARCH_REGISTERS; i++)
        caller->general[i] = registers_has(&registers, i) ? registers.values[i] : 0;
}

static bool any_thread_is_resizing(void)
{
    for (size_t i = 0; i < heap_threads_count(); i++)
        if (heap_threads_at(i)->is_resizing)
            return true;
    return false;
}

/* A buffer that grows may move, and would then be listed where it no longer is. */
static bool read_maps(struct text *maps)
{
    for (size_t capacity = SIZE_MAX; capacity != maps->capacity;) {
        capacity = maps->capacity;
        maps->length = 0;
        if (!proc_read_file("/proc/thread-self/maps", maps) || maps->failed)
            return false;
    }
    return true;
}

static bool start_searcher(struct leak_search *search, struct job *job, struct failure *failure)
{
    struct text maps = {0};
    uint32_t first = sites_first(), end = sites_end();
    search->report_size = sizeof(struct leak_report) + (end - first) * sizeof(struct site_leaks);
    if (!read_maps(&maps) || !(search->report = helper_map_shared(search->report_size))) {
        text_free(&maps);
        return fail_with(failure, "it needs /proc, and memory");
    }
    search->report->first_site = first;
    search->report->end_site = end;
    job->report = search->report;
    job->roots.maps = maps.data;
    shadow_copy_on_fork(true);
    search->searcher = helper_start(search_copy, job);
    if (search->searcher < 0)
        fail_with(failure, "the process can't be copied: %s", error_text(errno));
    shadow_copy_on_fork(false);
    text_free(&maps);
    return search->searcher > 0;
}

static void ignore_block(uintptr_t start, uintptr_t end, void *unused)
{
    (void)start, (void)end, (void)unused;
}

/* In the midst of a realloc, a block that may point to others is in no table. So the threads run on
 * and are stopped again, a few times. */
static bool copy_at_rest(struct leak_search *search, struct pause *pause, struct job *job,
                         struct failure *failure)
{
    for (int stops = 1;; stops++) {
        if (!tables_lock())
            return fail_with(failure, "a thread has stopped inside the heap tracker");
        uint64_t start = clock_read(CLOCK_MONOTONIC);
        bool done = pause_stop(pause, failure);
        bool at_rest = !any_thread_is_resizing(), is_last = !done || at_rest || stops == STOPS_MAX;
        if (done && is_last) {
            job->roots.knows_every_block &= at_rest;
            done = start_searcher(search, job, failure);
        }
        pause_resume(pause);
        search->paused_for += clock_read(CLOCK_MONOTONIC) - start;
        tables_unlock();
        if (is_last)
            return done;
        sleep_briefly(NEVER);
    }
}

bool leak_search_begin(struct leak_search *search, bool tracked_from_birth, struct failure *failure)
{
    *search = (struct leak_search){.pause = pause_new()};
    if (!search->pause)
        return fail_with(failure, "there was no memory for it");
    struct job job = {.roots.pause = search->pause};
    job.roots.knows_every_block = tracked_from_birth && real.is_glibc && !mappings_saw_brk() &&
                                  early_blocks_each(ignore_block, NULL);
    describe_caller(&job.roots.caller);
    bool begun = copy_at_rest(search, search->pause, &job, failure);
    search->is_lower_bound = !job.roots.knows_every_block;
    return begun;
}

bool leak_search_finish(struct leak_search *search, int seconds, struct failure *failure)
{
    bool finished = helper_end(search->searcher, clock_read(CLOCK_MONOTONIC) + seconds * SECOND);
    search->searcher = 0;
    if (!finished)
        return fail_with(failure, "it met memory that can't be read, or took over %d s", seconds);
    return !search->report->problem[0] || fail_with(failure, "%s", search->report->problem);
}

void leak_search_free(struct leak_search *search)
{
    if (search->searcher > 0)
        helper_end(search->searcher, 0);
    pause_free(search->pause);
    helper_unmap_shared(search->report, search->report_size);
    *search = (struct leak_search){0};
}

const struct site_leaks *leak_search_site(const struct leak_search *search, uint32_t site)
{
    const struct leak_report *report = search->report;
    return report && site < report->end_site ? &report->sites[site - report->first_site] : NULL;
}
