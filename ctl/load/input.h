/* An INPUT of the command line: a recording's folder or one profile file, read and symbolized.
 *
 * It is loaded once and never changed, and loading writes nothing. Commands look at it through
 * views (view.h).
 */
#pragma once

#include "load/selection.h"
#include "symbol/symbolizer.h"

struct input {
    const char *path;
    struct recording *recording;       /* NULL for a lone file */
    struct recording *enclosing;       /* the recording that a lone file lies in, or NULL */
    VECTOR(struct profile *) profiles; /* one for each profiler, or the lone file's */
    struct symbolizer *symbolizer;
    size_t references;
};

/* Reads no more than the views with these selections need. Returns NULL after a message. */
struct input *input_load(const char *path, const struct selection *const *selections, size_t count);

/* Each view holds a reference too. The last release frees the input. It takes NULL. */
void input_release(struct input *input);

/* Saves the names that loading looked up, so that they outlive the binaries. It does nothing for a
 * lone file, for several recordings, or for one that cannot be written to. */
void input_save_symbols(const struct input *input);

/* Reads and symbolizes a part that an agent sent, and frees the contents. */
struct profile *input_read_part(struct contents contents, json_t *details,
                                const struct selection *selection, struct symbolizer *symbolizer);
