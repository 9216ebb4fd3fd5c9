/* The names in a recording's folder. profctl-recording(5) describes the format. */
#pragma once

#include <stdint.h>

#define RECORDING_VERSION 1

#define RECORDING_INDEX "index.jsonl"
#define RECORDING_SYMBOLS "symbols"
#define RECORDING_BINARY_SUFFIX ".elf" /* in there: a copy of a container's binary */
#define RECORDING_USER_PREFIX "user-"  /* and a uid: for processes that dropped root */

#define RECORDING_HEAP_SUFFIX ".heap.pb.gz"
#define RECORDING_CPU_SUFFIX ".cpu.prof"
#define RECORDING_WALL_SUFFIX ".wall.pb.gz"
#define RECORDING_CALLGRIND_SUFFIX ".callgrind"
#define RECORDING_PERF_MAP "perf-map" /* in place of a profiler's name */
#define RECORDING_PERF_MAP_SUFFIX ".perf.map"
#define RECORDING_TIMELINE_SUFFIX ".timeline.json.gz"
#define RECORDING_PART_SUFFIXES                                         \
    RECORDING_HEAP_SUFFIX, RECORDING_CPU_SUFFIX, RECORDING_WALL_SUFFIX, \
        RECORDING_CALLGRIND_SUFFIX, RECORDING_TIMELINE_SUFFIX

/* Begins the lines of a CPU profile that give each record's number of samples. */
#define RECORDING_CPU_SAMPLES_LINE "samples="

/* A part is written as a dot, its name and this, and renamed when it is whole. */
#define RECORDING_TEMPORARY_SUFFIX ".tmp"

/* And a hash: a second name of a short process's part, by which others find it and link to it. */
#define RECORDING_SHARED_PREFIX ".shared-"

/* A timeline of fewer nanoseconds than this may stand in the "end" line, in place of a file. */
#define RECORDING_SHORT_TIMELINE_MAX 20000000

/* A checkpoint's profile, and the line that describes it. */
#define RECORDING_CHECKPOINT_SUFFIX ".checkpoint"
#define RECORDING_CHECKPOINT_LINE_SUFFIX ".json" RECORDING_CHECKPOINT_SUFFIX

/* A running process holds a POSIX read lock on one byte of its index's folder: this one. */
static inline int32_t recording_lock_offset(const char *process_id)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (const char *at = process_id; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    return (int32_t)(hash >> 1);
}

/* In the token of a verb that was sent to only some processes of a tree. */
#define RECORDING_TOKEN_PARTIAL "-partial"

/* The labels of phases that no dump named. */
#define RECORDING_LABEL_EXIT "exit"
#define RECORDING_LABEL_UNFINISHED "unfinished"
