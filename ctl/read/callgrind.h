/* The callgrind reader's state, shared by its files: callgrind.c reads the body's lines, and
 * callgrind_header.c those of the form "key: value". Cachegrind and Xdebug write subsets. */
#pragma once

#include "base/lines.h"
#include "read/reader.h"

enum name_space { NAMES_OBJECT, NAMES_FILE, NAMES_FUNCTION, NAME_SPACES };
enum { POSITIONS_MAX = 3 };

/* An object, a file and a function, as the file spells them. */
struct code_names {
    const char *names[NAME_SPACES];
};

struct callgrind_object {
    uint32_t module;
    bool wants_positions;
};

struct callgrind {
    struct reader *reader;
    struct profile *profile;
    struct lines lines;

    /* From the header. */
    const char *creator;
    bool is_valgrinds, has_command;
    uint32_t pid, thread;
    size_t event_count, position_count;
    uint32_t events[METRICS_MAX]; /* metrics */
    uint32_t calls_metric;
    int address_column, line_column; /* or -1 */
    VECTOR(const char *) formulas;   /* "NAME = A + 10 B" */

    /* Of the part being read. */
    bool in_body, has_totals, has_summary;
    size_t first_sample, first_edge;
    uint64_t sums[METRICS_MAX], summary[METRICS_MAX];

    /* Of the body. */
    VECTOR(const char *) names;
    struct id_map name_ids[NAME_SPACES];
    VECTOR(struct callgrind_object) objects;
    struct id_map object_ids;
    struct code_names place, callee;
    const char *current_file; /* differs from the place's in inlined code */
    bool wants_positions;
    uint32_t routine, sample; /* NONE until the function has a cost */
    uint32_t merged_node;     /* stands for the addresses from merged_start on */
    uint64_t merged_start, merged_size;
    uint64_t positions[POSITIONS_MAX], costs[METRICS_MAX];
    bool counts_runs; /* the first cost is how often the instruction at an address ran */
    bool after_calls;
    uint64_t call_count;
    uint64_t last_address, last_runs; /* of the last self cost; 0 runs if they are unknown */
};

bool callgrind_is_header(const char *line, const char *end);

/* Reads "(ID) NAME", "(ID)" or "NAME". Returns NULL after a message. */
const char *callgrind_read_name(struct callgrind *file, const char *at, enum name_space space);

/* Where the name proper ends. Valgrind appends 'N for a level of recursion, and 'CALLER for
 * --separate-callers. */
const char *callgrind_name_suffix(const char *name);

/* These return 0, or -1 with a message. */
int callgrind_header_line(struct callgrind *file, const char *colon);
int callgrind_begin_body(struct callgrind *file);
int callgrind_end_part(struct callgrind *file);

/* Reads a decimal or hexadecimal number. Returns what follows it, or NULL if there is none. */
static inline const char *callgrind_number(const char *at, uint64_t *number)
{
    const char *start = at;
    uint64_t value = 0;
    if (at[0] == '0' && (at[1] | 0x20) == 'x') {
        for (start = at += 2; is_digit(*at) || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'f'); at++)
            value = value << 4 | (is_digit(*at) ? *at - '0' : (*at | 0x20) - 'a' + 10);
    } else {
        for (; is_digit(*at); at++)
            value = value * 10 + (*at - '0');
    }
    *number = value;
    return at > start && at - start <= 20 ? at : NULL;
}

/* Reads the costs from `at` to the end of the line. Returns how many there are, or -1. */
int callgrind_costs(struct callgrind *file, const char *at, uint64_t *costs);
