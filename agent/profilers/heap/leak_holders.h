/* From marked blocks to what a dump says of each site: its lost bytes, and who holds the rest. */
#pragma once

#include "profilers/heap/leak_marks.h"

enum { HOLDER_NAMES_MAX = 1 << 14, HOLDER_NAME_MAX = 256 };

/* Shared with the copy of the process that fills it in. */
struct leak_report {
    char problem[128]; /* or empty */
    uint32_t first_site, end_site;
    uint32_t name_count;
    char names[HOLDER_NAMES_MAX][HOLDER_NAME_MAX];
    const char *name_list[HOLDER_NAMES_MAX + 1]; /* the same, ending in NULL */
    struct site_leaks {
        uint64_t lost, held;
        uint64_t counted; /* of the held bytes, on the way to their median */
        uint32_t name;    /* of the holder, from 1 */
    } sites[];
};

/* It uses up the marks. Returns false if there is no memory. */
bool holders_report(struct marks *marks, struct leak_report *report);
