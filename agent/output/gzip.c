#include "output/gzip.h"

#include <errno.h>

#include "util/pages.h"

/* zlib asks for 256 KiB and a few at these settings. */
enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8, OUTPUT_SIZE = 1 << 16, MEMORY_SIZE = 1 << 19 };

static void *carve(void *opaque, unsigned count, unsigned size)
{
    struct gzip *gzip = opaque;
    size_t start = gzip->memory_used;
    gzip->memory_used += ((size_t)count * size + 63) & ~(size_t)63;
    return gzip->memory_used <= MEMORY_SIZE ? gzip->memory + start : NULL;
}

static void keep(void *opaque, void *block)
{
    (void)opaque, (void)block;
}

void gzip_begin(struct gzip *gzip, struct part *part, int level)
{
    if (part->span->reason == SAVE_CHECKPOINT)
        level = Z_NO_COMPRESSION;
    *gzip = (struct gzip){.stream = {.zalloc = carve, .zfree = keep, .opaque = gzip},
                          .part = part,
                          .memory = pages_map(MEMORY_SIZE),
                          .memory_used = OUTPUT_SIZE};
    if (!gzip->memory || deflateInit2(&gzip->stream, level, Z_DEFLATED, GZIP_WINDOW_BITS,
                                      MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        part->error = ENOMEM;
}

static void drain(struct gzip *gzip, int flush)
{
    gzip->stream.avail_out = 0;
    while (!gzip->part->error && gzip->stream.avail_out == 0) {
        gzip->stream.next_out = gzip->memory;
        gzip->stream.avail_out = OUTPUT_SIZE;
        deflate(&gzip->stream, flush);
        part_write(gzip->part, gzip->memory, OUTPUT_SIZE - gzip->stream.avail_out);
    }
}

void gzip_write(struct gzip *gzip, const void *bytes, size_t count)
{
    gzip->stream.next_in = (unsigned char *)bytes;
    gzip->stream.avail_in = count;
    drain(gzip, Z_NO_FLUSH);
}

void gzip_end(struct gzip *gzip)
{
    drain(gzip, Z_FINISH);
    pages_unmap(gzip->memory, MEMORY_SIZE);
}
