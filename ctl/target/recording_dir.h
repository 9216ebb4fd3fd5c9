/* Creating, replacing and tidying a recording's folder. The agents write its contents. */
#pragma once

#include "model/patterns.h"

/* Where a program in the background writes its standard output and standard error. */
#define RECORDING_OUTPUT "profctl-output.log"

/* Where valgrind puts its files, until the agent moves them into the recording. */
#define RECORDING_VALGRIND ".valgrind"

/* Makes the folder if need be, and begins an empty recording in it, so that no second launch takes
 * it. Returns its absolute path, or NULL with a message.
 *
 * With `replace` it first deletes a recording that is there, unless a process still writes to it.
 * The folder may hold the user's own files too, and those stay. */
char *recording_dir_claim(const char *folder, bool replace, const struct word_list *tags,
                          long keep);

/* Deletes the empty recording after a launch that failed. */
void recording_dir_abandon(const char *folder);

/* Deletes a recording that holds nothing but an index without lines. */
void recording_dir_remove_if_empty(const char *folder);

/* Deletes the files that valgrind wrote as it ended. The agent has saved their costs. Also
 * deletes the names by which short processes found each other's files. */
void recording_dir_tidy(const char *folder);
