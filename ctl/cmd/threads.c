#include <math.h>
#include <stdlib.h>

#include "cmd/input_flags.h"
#include "load/incomplete.h"
#include "write/usage_table.h"

static bool by_phase;

static const struct flag threads_flags[] = {
    {.name = "each-phase",
     .help = "a row for each thread in each phase, instead of their sums",
     .given = &by_phase},
    FLAG_THREAD,
    FLAG_PER,
    FLAG_SYSROOT,
    {0},
};

static double cpu_time(const struct thread_usage *thread)
{
    return thread->usage.figures[USAGE_USER] + thread->usage.figures[USAGE_SYSTEM];
}

/* By phase, and the busiest first. */
static int compare_threads(const void *left, const void *right)
{
    const struct thread_usage *a = left;
    const struct thread_usage *b = right;
    return ORDER(a->phase, b->phase) ?: ORDER(cpu_time(b), cpu_time(a)) ?: ORDER(a->tid, b->tid);
}

/* Moves the rows to show to the front, in order, and returns how many there are. */
static size_t choose_rows(struct usages *usages, const struct word_list *words, bool each_phase)
{
    struct thread_usage *threads = usages->threads.items;
    struct thread_filter filter = {.words = words};
    size_t count = 0;
    for (size_t i = 0; i < usages->threads.count; i++)
        if ((threads[i].phase != EVERY_PHASE) == each_phase &&
            thread_filter_admits(&filter, threads[i].tid, threads[i].name))
            threads[count++] = threads[i];
    if (count)
        qsort(threads, count, sizeof(*threads), compare_threads);
    return count;
}

/* NAN where no thread has a figure. */
static struct usage highest_figures(const struct thread_usage *threads, size_t count)
{
    struct usage highest;
    for (size_t figure = 0; figure < USAGE_FIGURE_COUNT; figure++) {
        highest.figures[figure] = NAN;
        for (size_t i = 0; i < count; i++)
            highest.figures[figure] =
                fmax(highest.figures[figure], threads[i].usage.figures[figure]);
    }
    return highest;
}

static void show(struct reading *reading, const struct recording *recording, struct usages *usages,
                 bool each_phase)
{
    size_t count = choose_rows(usages, &reading->selection.threads, each_phase);
    struct table table = {.key = "threads"};
    if (each_phase) {
        table_column(&table, "number", "#", COLUMN_ID, UNIT_COUNT);
        table_column(&table, "label", "phase", COLUMN_TEXT, UNIT_COUNT);
    }
    table_column(&table, "pid", "pid", COLUMN_ID, UNIT_COUNT);
    table_column(&table, "tid", "tid", COLUMN_ID, UNIT_COUNT);
    table_column(&table, "name", "thread", COLUMN_TEXT, UNIT_COUNT);
    struct usage known = highest_figures(usages->threads.items, count);
    usage_columns(&table, &known);
    for (size_t i = 0, shown = output_limit(&reading->output, &table, count); i < shown; i++) {
        const struct thread_usage *thread = &usages->threads.items[i];
        if (each_phase) {
            table_number(&table, thread->phase + 1);
            table_text(&table, recording->phases.items[thread->phase].label);
        }
        table_number(&table, thread->pid);
        table_number(&table, thread->tid);
        table_text(&table, thread->name);
        usage_cells(&table, &thread->usage);
    }
    output_table(&reading->output, &table);
    view_describe_gaps(reading->view, PROFILE_OTHER, &usages->notes);
    output_sentences(&reading->output, "notes", &usages->notes);
}

static int run_threads(const struct call *call)
{
    CLEANUP(reading_finish) struct reading reading;
    if (reading_parse(call, &reading) != STATUS_OK)
        return STATUS_USAGE;
    reading.selection.totals_only = true;
    struct view *view = reading_load(&reading, call->operands.items[0]);
    CLEANUP(timelines_free) struct timelines timelines = {0};
    if (!view || timelines_require(view, &timelines) != 0)
        return STATUS_FAILED;
    CLEANUP(usages_free) struct usages usages;
    usages_compute(view, &timelines, &usages);
    show(&reading, view->recording, &usages, by_phase);
    return STATUS_OK;
}

COMMAND(threads) = {
    .name = "threads",
    .group = GROUP_READ,
    .operands = "INPUT...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Show where each thread's time went",
    .details = "A thread's wall time is the sum of its user and system time on a CPU, its time\n"
               "waiting for a CPU, and its time blocked: asleep, or waiting for a lock or I/O.\n"
               "The allocator's share needs the CPU profiler, and its calls the heap tracker.",
    .examples = "profctl threads rec --phase \"load complete\"\n"
                "profctl threads rec --each-phase --thread worker --json",
    .flags = {threads_flags, scope_flags, table_flags},
    .run = run_threads,
};
