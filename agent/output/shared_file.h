/* Files that short processes have in common.
 *
 * A script runs the same few programs again and again, and their neutral parts (part.h) are often
 * equal. Each then gets a hard link to one file, which takes no inode and no block. The first to
 * write some content leaves a second name for it, made from its hash, by which the others find it.
 */
#pragma once

#include "util/text.h"

/* Gives the name to a file in the folder that has this content. False if there is none. */
bool shared_file_link(int folder, const struct text *content, const char *name);

/* Lets others find the file with this name, which has this content. */
void shared_file_offer(int folder, const struct text *content, const char *name);
