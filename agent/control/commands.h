/* The command table. The socket, the signals, the timers and the calls of profctl.h all end here.
 * Call it under the command lock. */
#pragma once

#include "output/span.h"
#include "util/failure.h"

/* Zero it to begin with. It must not move: it holds the slots of guarded descriptors. */
struct reply {
    struct text line;       /* JSON, with its newline */
    const char *code;       /* NULL for success */
    struct failure failure; /* if there is a code */
    struct span_output output;
};

/* Runs a request. The line is changed, and so is the byte after it. */
void command_run(char *line, size_t length, struct reply *reply);

/* Answers without running anything. */
void command_refuse(struct reply *reply, const char *code, const char *sentence);

/* Frees the text, closes the descriptors, and leaves the reply ready for another use. */
void reply_clear(struct reply *reply);

/* Runs a request that no client waits for. A failure becomes a note that names the cause. */
void command_run_unattended(const char *line, const char *cause);
