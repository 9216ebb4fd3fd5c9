/* A file's bytes in memory, gzipped or plain. */
#pragma once

#include <stddef.h>

#define FILE_SIZE_MAX ((size_t)4 << 30)

struct contents {
    char *data; /* ends in an extra NUL; the caller frees it */
    size_t size;
};

/* Given what has been read so far, returns how much of it is wanted; all of it means "go on". */
typedef size_t contents_limit(const char *data, size_t size);

/* Both return 0, or -1 with a message. `limit` may be NULL. The path "-" is standard input. */
int contents_read(const char *path, contents_limit *limit, struct contents *contents);

/* Reads from the descriptor's position, and leaves it open. */
int contents_read_descriptor(int descriptor, const char *name, contents_limit *limit,
                             struct contents *contents);
