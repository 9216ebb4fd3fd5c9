/* The names in a recording's folder. profctl-recording(5) describes the format. */
#pragma once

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

/* Begins the lines of a CPU profile that give each record's number of samples. */
#define RECORDING_CPU_SAMPLES_LINE "samples="

/* A part is written as a dot, its name and this, and renamed when it is whole. */
#define RECORDING_TEMPORARY_SUFFIX ".tmp"

/* The labels of phases that no dump named. */
#define RECORDING_LABEL_EXIT "exit"
#define RECORDING_LABEL_UNFINISHED "unfinished"
