/* What a picture is of: an input, and perhaps a baseline to set it against. */
#pragma once

#include "cmd/input_flags.h"

struct subject {
    struct reading reading;
    struct view *input;
    struct view *baseline;        /* or NULL */
    struct measure_list measures; /* those named, or the preferred ones */
};

/* --baseline */
extern const struct flag subject_flags[];

/* Returns an exit status. Free the subject either way. */
int subject_load(const struct call *call, const char *output, struct subject *subject);
void subject_free(struct subject *subject);

/* The program's name, or a lone file's. Interned. */
const char *subject_title(const struct view *input) NEVER_NULL;

/* The first selected process, or NULL. */
const struct recorded_process *subject_process(const struct view *input);
