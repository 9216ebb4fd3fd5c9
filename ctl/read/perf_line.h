/* The first line of a sample in the text of "perf script". Every field is optional:
 *
 *     COMMAND PID/TID [CPU] MISC DATE TIME: PERIOD EVENT: ... ADDRESS SYMBOL+OFFSET (OBJECT) ...
 *
 * Commands, symbols and objects may hold spaces and brackets. Where only a column's width tells
 * two fields apart, it is perf's: a period has 10 characters, and an address 16.
 */
#pragma once

#include <stdint.h>

#include "base/lines.h"

struct span {
    const char *at, *end;
};

struct perf_header {
    struct span command, event;
    struct span frame; /* the one frame of a sample that has no call chain; or empty */
    struct span rest;  /* what follows the event */
    uint32_t pid, tid;
    double period; /* 0 if it is not printed */
    bool has_id, has_time;
    bool is_aligned; /* the frame's address has the width that perf gives it */
};

/* Takes the current line apart as a header. Whether it is one is for the caller to judge. */
struct perf_header perf_header_parse(const struct lines *lines);

/* Whether the text begins with a word of hexadecimal digits. */
bool perf_starts_with_address(const char *at, const char *end);

/* The bracket that opens " (OBJECT)" at the end of a frame, or NULL. */
const char *perf_find_object(const char *start, const char *end);

/* The name under which an event is counted: without modifiers (":u") and terms ("/period=9/").
 * `*modifiers` gets the former. Both are interned. */
const char *perf_event_name(struct span event, const char **modifiers);
