/* A recording's index, parsed: which files belong to which phase and process.
 *
 * profctl-recording(5) has the rules by which the spans of many processes become phases. Parts
 * that were replaced or discarded are left out here. Times are in nanoseconds since the epoch.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/file.h"
#include "base/id_map.h"
#include "base/memory.h"

struct recorded_process {
    const char *id, *name; /* interned */
    int pid;
    uint32_t parent;  /* a position in processes, or NONE */
    json_t *details;  /* the index line */
    uint32_t machine; /* a position in the recording's folders */
    uint32_t index;   /* the last that has its line: a position in the recording's indexes */
    int64_t born;

    uint32_t first_image; /* the same for a whole chain of execs: a position in processes */
    bool has_successor;   /* an exec made it another image */
    bool is_dead;         /* or from an older agent, which couldn't tell */
    int64_t gone;         /* when its memory ceased to count as live, or INT64_MAX */
    json_t *wait;         /* the line with its wait status, or NULL */

    int64_t last_begun, last_begun_at; /* a span's number and start, or 0 */
    uint32_t last_ended;               /* a position in spans, or NONE */
    uint32_t cut_short;                /* the same: the span in which it was killed */
    int64_t unprofiled_since;          /* when it became a program without the agent, or 0 */
    json_t *idle_begin; /* the line that says that no profiler could start, or NULL */
};

/* What one process did between two ends. */
struct recorded_span {
    uint32_t process;
    uint32_t phase; /* NONE if it was discarded */
    int64_t number, start, end;
    json_t *details; /* the "end" line, or NULL if it is unfinished */
};

struct recorded_part {
    const char *profiler; /* interned: "heap", "cpu", "callgrind" or "timeline" */
    char *path;
    uint32_t process, span, phase;
    int64_t start, time;
    json_t *details; /* the index line */
    uint32_t index;  /* a position in the recording's indexes */
    bool is_checkpoint, replaces_flush;
    bool has_no_file; /* its span's "end" line says all; `path` is the index's */
};

struct recorded_phase {
    const char *label; /* interned */
    int64_t start, end;
    uint32_t machine; /* of one of its processes */
    double work;      /* as --work gave it, summed over machines; or 0 */
    int64_t dumped;   /* when its dump reached the first process, or 0 */
    bool is_final;    /* no dump made it: it is "exit" or "unfinished" */
};

/* Costs of one process that a phase lacks. */
struct recorded_gap {
    uint32_t process, phase;
    const char *kind;     /* one word, for scripts */
    const char *profiler; /* the only one whose costs are missing, or NULL */
    const char *sentence; /* safe to print */
};

/* A dump or a zero that some process did not carry out. */
struct recorded_absence {
    uint32_t machine;
    const char *token, *unanswered; /* interned */
    int64_t time;                   /* when the verb was over */
};

/* What a line says of a pid that may have no lines of its own. */
struct recorded_event {
    uint64_t key; /* as recorded_process_key() */
    int64_t time;
    uint32_t writer; /* a position in processes */
    int pid;
    const char *text; /* interned */
};

NAMED_VECTOR(recorded_events, struct recorded_event);

struct recorded_index {
    uint32_t machine;
    const char *prefix; /* its folder within the machine's: "" or "user-33/" */
};

struct recording {
    char *folder;
    VECTOR(char *) folders;               /* that one, and those of other machines */
    VECTOR(struct recorded_phase) phases; /* in order: "#1" is at position 0 */
    VECTOR(struct recorded_process) processes;
    VECTOR(struct recorded_span) spans;
    VECTOR(struct recorded_part) parts;
    json_t *tags; /* of `run --tag`: an object, or NULL */
    size_t torn_lines;
    VECTOR(struct recorded_gap) gaps;
    VECTOR(struct recorded_absence) absences;
    struct recorded_events unprofiled; /* programs unlikely to get the agent, by name */
    struct recorded_events deaths;     /* by the name of the signal, or "" */
    VECTOR(struct recorded_index) indexes;
    int64_t keep;          /* of `run --keep`, or 0 */
    int64_t expired_until; /* the end of the last phase that this leaves out, or 0 */
};

/* Returns NULL, with a message, if the folder holds no recording that this client can read. */
struct recording *recording_open(const char *folder);

/* Only the lines that were added since the last call with the same `offsets`: a JSON object, empty
 * at first, that says how far each index has been read. Phases are then not the recording's. */
struct recording *recording_open_since(const char *folder, json_t *offsets);

/* Reads the recordings of several machines as one. The Nth phase with a label in each of them
 * becomes one phase. */
struct recording *recording_open_all(const char *const *folders, size_t count);
void recording_free(struct recording *recording);

bool recording_exists(const char *folder);

/* A member of an index line: interned text or "", an integer or 0. `details` may be NULL. */
const char *details_text(const json_t *details, const char *key) NEVER_NULL;
int64_t details_integer(const json_t *details, const char *key);

/* The same for a time, which is kept in a range in which times can be added and subtracted. */
int64_t details_time(const json_t *details, const char *key);

bool span_ended_by(const struct recorded_span *span, const char *reason);
bool span_ended_with_process(const struct recorded_span *span);

/* The CPU time of an exit after its span: the agent's last save, and the kernel's clearing up. It
 * is 0 unless a profiled parent waited for the process. */
int64_t span_exit_time(const struct recording *recording, const struct recorded_span *span);

struct recorded_process recorded_process_new(const char *id, uint32_t machine, uint32_t position);

/* Whether its agent is one that says when a span begins, and shows that it is running. */
bool recorded_process_is_accounted(const struct recorded_process *process);
bool recording_is_running(const struct recording *recording);

/* Opens the folder of one of the indexes. Returns -1 with errno. */
int recording_open_folder(const struct recording *recording, const struct recorded_index *index);

/* Like contents_read(), but it never leaves the recording or blocks. */
int recording_read_part(const struct recording *recording, const struct recorded_part *part,
                        contents_limit *limit, struct contents *contents);

/* The same for all the images that one process had, and distinct across machines. */
static inline uint32_t recorded_process_key(const struct recorded_process *process)
{
    return process->machine << 22 ^ (uint32_t)process->pid; /* a pid has 22 bits */
}

/* When the last phase ended, in seconds; 0 if there is none. */
time_t recording_end_time(const struct recording *recording);
