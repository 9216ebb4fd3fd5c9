/* Reading from a descriptor, through gzip (RFC 1952) if its bytes begin as that does. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

enum { GUNZIP_OVERRUN = 512 };

struct gunzip;

struct gunzip *gunzip_new(int descriptor, const char *name) NEVER_NULL; /* free() frees it */

/* Appends `wanted` bytes to the `size` that it has given so far: fewer at the end, or up to
 * GUNZIP_OVERRUN more. Returns how many; 0 at the end; or -1 with a message. */
ssize_t gunzip_read(struct gunzip *gunzip, char *data, size_t size, size_t wanted);

/* How many of the descriptor's bytes it has used. */
size_t gunzip_offset(const struct gunzip *gunzip);
