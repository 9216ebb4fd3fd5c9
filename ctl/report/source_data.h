/* The source view: each line's cost, and the text of those lines with a few around them. */
#pragma once

#include "report/call_tree.h"
#include "report/report_data.h"

struct source_line {
    uint32_t id, name;
    const char *file;
    uint32_t line;
};

/* Numbers the lines that have a cost in any metric and phase. Zero it to begin with. */
struct source_lines {
    VECTOR(struct source_line) all;
    struct id_map file_ids, part_ids, line_ids; /* a part is one function's lines in one file */
};

void source_lines_free(struct source_lines *lines);

/* LineCosts in page/types.d.ts. */
json_t *line_costs_data(struct measure measure, struct source_lines *lines,
                        struct name_list *names);

/* An object with a Source for each name whose file is found. Call it last: it reorders the lines.
 */
json_t *sources_data(const struct report *report, struct source_lines *lines,
                     const struct name_list *names);
