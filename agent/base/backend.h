/* What every profiler implements, and what the command table gives it to write with.
 *
 * A process's life is a run of spans, each ended by dump, zero, exit or exec. A backend puts a
 * span's costs on disk as parts: files in the recording, each with a line in the index.
 *
 * All calls are made under the command lock, inside self_enter(). Most come on the control thread;
 * those for start-up, exit, exec and fork come on a thread of the program's, which for _exit and
 * exec may be in a signal handler. So save() and reset() must not call malloc or stdio.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/text.h"
#include "protocol.h"

/* Why a verb failed, as the sentence that the user will read. */
struct failure {
    char message[512];
};

/* Fills in the message and returns false. */
bool fail_with(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The text for an errno value. Unlike strerror(), it is safe in a signal handler. */
const char *error_text(int error);

/* The key=value words of a request. NULL stands for none. */
struct options {
    size_t count;
    struct {
        const char *key, *value;
    } pairs[PROTOCOL_OPTIONS_MAX];
};

const char *option_value(const struct options *options, const char *key);

enum save_reason { SAVE_DUMP, SAVE_FLUSH, SAVE_STOP, SAVE_EXIT, SAVE_EXEC, SAVE_PEEK };

/* What a command's reply says of the parts that it wrote. */
struct span_output {
    struct text files; /* elements of a JSON array */
    struct text parts; /* the same, for a peek, with a guarded memfd for each */
    int descriptors[PROTOCOL_DESCRIPTORS_MAX];
    size_t descriptor_count;
};

/* The span being saved. Parts are added to it with the functions of base/part.h. */
struct span {
    enum save_reason reason;
    const char *label;
    uint64_t number; /* within this process, from 1 */
    uint64_t start;  /* CLOCK_REALTIME, in nanoseconds */
    struct span_output *output;
};

struct backend {
    const char *name;
    const char *left_out; /* if set, configure left it out: the reason, and all else is NULL */

    /* Whether start() can work in this process. Cheap, and loads nothing. */
    bool (*probe)(struct failure *why_not);
    bool (*start)(const struct options *options, struct failure *failure);

    /* Keeps the costs. A backend that can keep them only on disk adds a part to the span. */
    bool (*stop)(struct span *span, struct failure *failure);

    /* Writes the span so far, running or not. It forgets nothing, so that a dump that fails in
     * any backend loses nothing. */
    bool (*save)(struct span *span, struct failure *failure);

    /* Begins a new span: after every backend has saved (the costs since then carry over), or for
     * zero (nothing does). */
    void (*reset)(bool saved);

    /* The rest may be NULL, and are called whether or not the backend runs. */
    void (*load)(void);                /* once, as the agent loads: copy settings; keep it cheap */
    void (*status)(struct text *json); /* appends members to the backend's status object */
    void (*before_fork)(void);
    void (*after_fork)(bool in_child); /* the child keeps running, with no costs of its own yet */
    void (*before_exec)(void);
    void (*after_failed_exec)(void);
    void (*before_user_change)(uid_t user); /* the effective user to be */
    void (*after_user_change)(void);        /* whether or not it worked */

    /* Why it had to stop by itself, or NULL. It is still saved, reset and stopped. */
    const char *(*gave_up)(void);
};

extern const struct backend heap_backend, cpu_backend, callgrind_backend;

/* Not a profiler that users name: it runs whenever one of those does. */
extern const struct backend timeline_backend;
