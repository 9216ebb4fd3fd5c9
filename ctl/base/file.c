#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/progress.h"

enum { FIRST_CHUNK = 32 << 10, LARGEST_CHUNK = 4 << 20 };

static int too_large(const char *name)
{
    return fail("%s: is larger than the limit of %zu GiB", name, FILE_SIZE_MAX >> 30);
}

static int check_stream(gzFile file, const char *name)
{
    int error;
    gzerror(file, &error);
    if (error == Z_OK)
        return 0;
    if (error == Z_ERRNO)
        return fail("%s: %s", name, strerror(errno));
    return fail("%s: offset %lld: %s", name, (long long)gzoffset(file),
                error == Z_BUF_ERROR ? "the gzip stream is cut off" : "the gzip stream is damaged");
}

static int read_stream(gzFile file, const char *name, contents_limit *limit,
                       struct contents *contents)
{
    size_t capacity = 0;
    for (;;) {
        size_t chunk = contents->size < FIRST_CHUNK     ? FIRST_CHUNK
                       : contents->size < LARGEST_CHUNK ? contents->size
                                                        : LARGEST_CHUNK;
        if (contents->size + chunk >= capacity) {
            capacity = 2 * capacity + chunk + 1;
            contents->data = xreallocarray(contents->data, capacity, 1);
        }
        progress_update("reading", 0, 0);
        int count = gzread(file, contents->data + contents->size, chunk);
        if (count <= 0)
            return check_stream(file, name);
        contents->size += count;
        if (contents->size > FILE_SIZE_MAX)
            return too_large(name);
        size_t wanted = limit ? limit(contents->data, contents->size) : contents->size;
        if (wanted < contents->size) {
            contents->size = wanted;
            return 0;
        }
    }
}

int contents_read_descriptor(int descriptor, const char *name, contents_limit *limit,
                             struct contents *contents)
{
    *contents = (struct contents){0};
    struct stat status;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size > FILE_SIZE_MAX)
        return too_large(name);
    gzFile file = gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "rb");
    if (!file)
        return fail("%s: %s", name, strerror(errno));
    int result = read_stream(file, name, limit, contents);
    gzclose(file);
    if (result < 0) {
        free(contents->data);
        *contents = (struct contents){0};
        return -1;
    }
    contents->data[contents->size] = '\0';
    return 0;
}

int contents_read(const char *path, contents_limit *limit, struct contents *contents)
{
    if (strcmp(path, "-") == 0)
        return contents_read_descriptor(STDIN_FILENO, "standard input", limit, contents);
    *contents = (struct contents){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        fail("%s: %s", path, strerror(errno));
        return -1;
    }
    int result = contents_read_descriptor(descriptor, path, limit, contents);
    close(descriptor);
    return result;
}
