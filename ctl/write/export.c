#include "write/export.h"

#define FORMATS(FIRST, NEXT)                                   \
    FIRST("pprof", EXPORT_STACKS, write_pprof)                 \
    NEXT("callgrind", EXPORT_STACKS_OR_GRAPH, write_callgrind) \
    NEXT("folded", EXPORT_STACKS, write_folded)                \
    NEXT("speedscope", EXPORT_STACKS, write_speedscope)        \
    NEXT("trace", EXPORT_TIMELINES, write_trace)

#define AS_ROW(name, takes, write) {name, takes, write},
#define AS_FIRST_CHOICE(name, takes, write) name
#define AS_NEXT_CHOICE(name, takes, write) "|" name

const struct export_format export_formats[] = {FORMATS(AS_ROW, AS_ROW)};
const char export_format_choices[] = FORMATS(AS_FIRST_CHOICE, AS_NEXT_CHOICE);
