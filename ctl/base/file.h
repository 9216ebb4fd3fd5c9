/* A file's bytes in memory, unpacked if it is compressed with gzip or zstd. */
#pragma once

#include <stddef.h>

#define FILE_SIZE_MAX ((size_t)4 << 30)

struct contents {
    char *data; /* ends in an extra NUL; the caller frees it */
    size_t size;
};

/* Given what has been read so far, returns how much of it is wanted; all of it means "go on". */
typedef size_t contents_limit(const char *data, size_t size);

/* These return 0, or -1 with a message. `limit` may be NULL. The path "-" is standard input. */
int contents_read(const char *path, contents_limit *limit, struct contents *contents);

/* Reads from the descriptor's position, and leaves it open. */
int contents_read_descriptor(int descriptor, const char *name, contents_limit *limit,
                             struct contents *contents);

/* A file of a recording, opened by open_beneath(). It is refused if it is larger than `size_max`,
 * or if it unpacks to far more than any real profile of its size does. */
int contents_read_beneath(const char *folder, const char *relative, size_t size_max,
                          contents_limit *limit, struct contents *contents);

/* The same from an offset on, which becomes 0 if the file is shorter than that. */
int contents_read_beneath_from(const char *folder, const char *relative, size_t *offset,
                               size_t size_max, struct contents *contents);
