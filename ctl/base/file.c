#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"
#include "base/progress.h"
#include "base/untrusted.h"

enum { FIRST_CHUNK = 32 << 10, LARGEST_CHUNK = 4 << 20, GZIP_BUFFER_SIZE = 64 << 10 };
enum { EXPANSION_MAX = 250, EXPANSION_FREE_SIZE = 64 << 20 };

struct file_reader {
    const char *name;
    size_t size_max;
    bool limits_expansion;
    contents_limit *limit;
    struct contents contents;
    size_t capacity;
};

static int check_size(const struct file_reader *reader, size_t size, size_t packed_size)
{
    bool in_gib = reader->size_max >> 30;
    if (size > reader->size_max)
        return fail("%s: is larger than the limit of %zu %s", reader->name,
                    reader->size_max >> (in_gib ? 30 : 20), in_gib ? "GiB" : "MiB");
    if (reader->limits_expansion && size > EXPANSION_FREE_SIZE &&
        size / EXPANSION_MAX > packed_size)
        return fail("%s: unpacks to more than the limit of %d times its size", reader->name,
                    EXPANSION_MAX);
    return 0;
}

/* Returns how many bytes to append next. */
static size_t make_room(struct file_reader *reader)
{
    size_t size = reader->contents.size;
    size_t chunk = size < FIRST_CHUNK ? FIRST_CHUNK : size < LARGEST_CHUNK ? size : LARGEST_CHUNK;
    if (size + chunk >= reader->capacity) {
        reader->capacity = 2 * reader->capacity + chunk + 1;
        reader->contents.data = xreallocarray(reader->contents.data, reader->capacity, 1);
    }
    progress_update("reading", 0, 0);
    return chunk;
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

/* A read can return bytes and an error at once, and zlib 1.3.2 forgets the error at the next. */
static int read_stream(struct file_reader *reader, gzFile file)
{
    struct contents *contents = &reader->contents;
    for (;;) {
        size_t chunk = make_room(reader);
        int count = gzread(file, contents->data + contents->size, chunk);
        if (check_stream(file, reader->name) < 0)
            return -1;
        if (count <= 0)
            return 0;
        contents->size += count;
        if (check_size(reader, contents->size, gzoffset(file)) < 0)
            return -1;
        size_t wanted = reader->limit ? reader->limit(contents->data, contents->size) : SIZE_MAX;
        if (wanted < contents->size) {
            contents->size = wanted;
            return 0;
        }
    }
}

static int unpack_zstd(struct file_reader *reader)
{
    AUTO_FREE char *packed = reader->contents.data;
    ZSTD_inBuffer in = {packed, reader->contents.size, 0};
    reader->contents = (struct contents){0};
    reader->capacity = 0;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    int result = context ? 0 : fail("out of memory");
    for (size_t status = 1; result == 0 && (status != 0 || in.pos < in.size);) {
        ZSTD_outBuffer out = {.size = make_room(reader)};
        out.dst = reader->contents.data + reader->contents.size;
        status = ZSTD_decompressStream(context, &out, &in);
        reader->contents.size += out.pos;
        if (ZSTD_isError(status) || (status != 0 && in.pos == in.size && out.pos < out.size))
            result = fail("%s: offset %zu: the zstd stream is %s", reader->name, in.pos,
                          ZSTD_isError(status) ? "damaged" : "cut off");
        else
            result = check_size(reader, reader->contents.size, in.size);
    }
    ZSTD_freeDCtx(context);
    return result;
}

static int read_descriptor(struct file_reader reader, int descriptor, struct contents *contents)
{
    *contents = (struct contents){0};
    struct stat status;
    if (fstat(descriptor, &status) == 0 && check_size(&reader, status.st_size, status.st_size) < 0)
        return -1;
    gzFile file = gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "rb");
    if (!file)
        return fail("%s: %s", reader.name, strerror(errno));
    gzbuffer(file, GZIP_BUFFER_SIZE);
    int result = read_stream(&reader, file);
    gzclose(file);
    if (result == 0 && reader.contents.size >= 4 &&
        memcmp(reader.contents.data, "\x28\xb5\x2f\xfd", 4) == 0)
        result = unpack_zstd(&reader);
    if (result < 0) {
        free(reader.contents.data);
        return -1;
    }
    *contents = reader.contents;
    contents->data[contents->size] = '\0';
    return 0;
}

int contents_read_descriptor(int descriptor, const char *name, contents_limit *limit,
                             struct contents *contents)
{
    return read_descriptor((struct file_reader){name, FILE_SIZE_MAX, .limit = limit}, descriptor,
                           contents);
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

static int read_beneath(const char *folder, const char *relative, size_t *offset, size_t size_max,
                        contents_limit *limit, struct contents *contents)
{
    AUTO_FREE char *path = xformat("%s/%s", folder, relative);
    *contents = (struct contents){0};
    int descriptor = open_beneath(folder, relative, O_RDONLY);
    if (descriptor < 0) {
        fail("%s: %s", path, open_beneath_error(errno));
        return -1;
    }
    if (*offset > (size_t)lseek(descriptor, 0, SEEK_END))
        *offset = 0;
    lseek(descriptor, (off_t)*offset, SEEK_SET);
    struct file_reader reader = {path, size_max, .limits_expansion = true, .limit = limit};
    int result = read_descriptor(reader, descriptor, contents);
    close(descriptor);
    return result;
}

int contents_read_beneath(const char *folder, const char *relative, size_t size_max,
                          contents_limit *limit, struct contents *contents)
{
    return read_beneath(folder, relative, &(size_t){0}, size_max, limit, contents);
}

int contents_read_beneath_from(const char *folder, const char *relative, size_t *offset,
                               size_t size_max, struct contents *contents)
{
    return read_beneath(folder, relative, offset, size_max, NULL, contents);
}
