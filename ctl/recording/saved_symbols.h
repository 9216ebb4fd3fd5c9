/* Keeps a recording's names safe from a rebuild of its binaries. */
#pragma once

#include "recording/index.h"
#include "symbol/symbolizer.h"

/* A symbolizer that knows the recording's saved symbols and its processes. `sysroot` may be NULL.
 */
struct symbolizer *symbolizer_for(const struct recording *recording,
                                  const char *sysroot) NEVER_NULL;

/* Resolves the addresses of the dumps that are new since the last call, and saves the answers in
 * the recording. It is quick: the system's debug files are left to the first real read. Returns
 * 0, also if the folder holds no recording yet, or -1 after a warning. */
int symbols_save(const char *recording_dir);

/* The same for the last time. It doesn't read the index again if nothing has been saved before. */
int symbols_save_opened(const struct recording *recording);

/* For an index that has been rewritten: the next save reads it from its start. */
void saved_symbols_forget_offsets(const char *folder);
