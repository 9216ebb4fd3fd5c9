/* Addresses to functions, inlined frames and lines.
 *
 * An answer comes from the recording's saved symbols, or else from a binary with the right build
 * ID, and is then saved. A symbolizer remembers its answers for as long as it lives.
 */
#pragma once

#include "model/profile.h"

struct symbolizer;

/* Either argument may be NULL. `sysroot` is a folder that holds another machine's files. */
struct symbolizer *symbolizer_new(const char *recording_folder, const char *sysroot) NEVER_NULL;
void symbolizer_free(struct symbolizer *symbolizer);
