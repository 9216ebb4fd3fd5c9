/* The lines that `summary` begins with, and that `run` ends with. */
#pragma once

#include "analyze/findings.h"
#include "write/table.h"

/* NAN where the profiler didn't run. */
struct summary_totals {
    double allocs, bytes, peak, cpu, instructions;
    bool peak_is_of_several; /* processes that ran at one time, and not the highest of one */
    bool heap_is_sampled, instructions_have_hooks;
};

/* "4 phases of 1 process" */
const char *summary_extent(size_t phases, size_t processes) NEVER_NULL;

/* A line for each profiler. The format is text or Markdown. */
void summary_print_total(FILE *stream, enum format format, const char *name, const char *text);
void summary_print_totals(FILE *stream, enum format format, const struct summary_totals *totals);

/* The finding as one sentence, without its figure and topic. Long names are shortened. */
const char *finding_sentence(const struct finding *finding) NEVER_NULL;

/* The command line that shows more. `flags` are further words, each after a blank. */
const char *finding_command(const struct finding *finding, const struct view *view,
                            const struct view *baseline, const char *flags) NEVER_NULL;

void summary_print_finding(FILE *stream, enum format format, const struct finding *finding,
                           const char *command);
