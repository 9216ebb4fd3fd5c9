/* The requests to patch functions inside the program: a backend's, and the one that counts work. */
#pragma once

#include "util/failure.h"
#include "util/options.h"
#include "util/text.h"

/* Takes "pool", "work-fn" and "no-patching". If it fails, nothing is patched; with
 * "optional" that is only noted. */
bool patching_apply(const struct options *options, struct failure *failure);

/* The same from the settings. If "profctl run" has launched this very program, it is told of a
 * failure, and the call returns only if it leaves the program running. */
void patching_apply_settings(void);

/* Tells it that nothing more will come. */
void patching_release_launcher(void);

/* Adds the calls of the work function in this span, if there is one, to the line that ends the
 * span. */
void patching_describe_work(struct text *line);
void patching_begin_span(bool is_first);
