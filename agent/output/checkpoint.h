/* The files of checkpoints: parts that stand in for a span if its process is killed.
 *
 * They lie beside the index, which so doesn't grow. Each profiler has one, in two files: the
 * profile, and the line that it would have in the index. Two such pairs take turns, and are written
 * over in place, which costs a fraction of making and deleting files. The line is written last, so
 * a reader that takes the newest line gets a whole profile.
 */
#pragma once

#include "output/part.h"

/* Names the part, and opens its file. */
bool checkpoint_open(struct part *part, struct failure *failure);

/* Makes the part its profiler's checkpoint. `line` lacks its closing brace. */
bool checkpoint_commit(const struct part *part, struct text *line, struct failure *failure);
void checkpoint_discard(const struct part *part);

/* Deletes all of this process's; or, in the child of a fork, leaves them to the parent. */
void checkpoints_delete(void);
void checkpoints_forget(void);
