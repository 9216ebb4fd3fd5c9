/* Addresses to functions, inlined frames and lines.
 *
 * An answer comes from the recording's saved symbols, or else from a binary with the right build
 * ID. A symbolizer remembers its answers for as long as it lives.
 */
#pragma once

#include "model/profile.h"
#include "symbol/binary.h"

struct symbolizer;

/* Either argument may be NULL. `sysroot` is a folder that holds another machine's files. */
struct symbolizer *symbolizer_new(const char *recording_folder, const char *sysroot) NEVER_NULL;
void symbolizer_free(struct symbolizer *symbolizer);

/* Also takes the saved symbols of another recording. */
void symbolizer_add_recording(struct symbolizer *symbolizer, const char *folder);

/* Looks in this process for binaries that are deleted or replaced. */
void symbolizer_add_process(struct symbolizer *symbolizer, int pid);

/* Sets the time after which a binary with no build ID counts as rebuilt. */
void symbolizer_set_profile_time(struct symbolizer *symbolizer, time_t time);
time_t symbolizer_profile_time(const struct symbolizer *symbolizer);

/* From now on, leaves out the system's debug files and debuginfod. */
void symbolizer_skip_slow_sources(struct symbolizer *symbolizer);

/* Takes over a binary that a process has mapped under `path`, for a process whose paths are not the
 * client's. With a recording, the file is copied into it at once. Returns 0, or an errno value. */
int symbolizer_provide(struct symbolizer *symbolizer, const char *path, int descriptor);

/* Gives every frame a function, and adds frames for inlined calls. Marks the modules whose binary
 * could not be used. A frame that callgrind has named keeps its name. */
void symbolizer_name_frames(struct symbolizer *symbolizer, struct profile *profile);

/* The same look-ups, to be saved, without a change to the profile. */
void symbolizer_look_up(struct symbolizer *symbolizer, const struct profile *profile);

/* Saves the new answers in the recording. Returns 0, or an errno value. */
int symbolizer_save(struct symbolizer *symbolizer);

bool symbolizer_knows_inlines(struct symbolizer *symbolizer, const struct module *module);

/* binary_same_inlining_size(), if the binary is open already; otherwise 1. */
uint64_t symbolizer_same_inlining_size(struct symbolizer *symbolizer, const struct module *module,
                                       uint64_t address);

/* The module's file, or NULL and the cause. */
struct binary *symbolizer_binary(struct symbolizer *symbolizer, const struct module *module,
                                 const char **cause);

/* The linker's address for a frame's. Returns false if it is not known. */
bool symbolizer_link_address(struct symbolizer *symbolizer, const struct module *module,
                             uint64_t frame_address, uint64_t *address);

/* The innermost frame at a linker's address, or NULL. It lasts until the next look-up. */
const struct symbolized_frame *symbolizer_innermost(struct symbolizer *symbolizer,
                                                    const struct module *module, uint64_t address);
