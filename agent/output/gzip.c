#include "output/gzip.h"

#include <errno.h>

#include "util/pages.h"

/* zlib's tables take 8 times the window's size and a few KiB, and the output twice that size. */
enum { WINDOW_BITS_MIN = 9, WINDOW_BITS_MAX = 15, GZIP_FORMAT = 16, MEMORY_SIZE = 1 << 19 };

/* From one checkpoint to the next, since its page faults would cost more than the writing. */
static unsigned char *kept_memory;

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
    *gzip =
        (struct gzip){.stream = {.zalloc = carve, .zfree = keep, .opaque = gzip},
                      .part = part,
                      .level = part->span->reason == SAVE_CHECKPOINT ? Z_NO_COMPRESSION : level};
}

static void set_up(struct gzip *gzip, size_t input_size)
{
    int bits = WINDOW_BITS_MIN;
    while (bits < WINDOW_BITS_MAX && (size_t)1 << bits < input_size)
        bits++;
    int memory_level = bits - 7; /* a hash table as long as the window */
    gzip->memory = kept_memory ? kept_memory : pages_map(MEMORY_SIZE);
    kept_memory = NULL;
    gzip->memory_used = gzip->output_size = (size_t)2 << bits;
    if (!gzip->memory || deflateInit2(&gzip->stream, gzip->level, Z_DEFLATED, bits + GZIP_FORMAT,
                                      memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
        gzip->part->error = ENOMEM;
}

static void compress_bytes(struct gzip *gzip, const void *bytes, size_t count, int flush)
{
    if (!gzip->memory)
        set_up(gzip, flush == Z_FINISH ? count : SIZE_MAX);
    gzip->stream.next_in = (unsigned char *)bytes;
    gzip->stream.avail_in = count;
    gzip->stream.avail_out = 0;
    while (!gzip->part->error && gzip->stream.avail_out == 0) {
        gzip->stream.next_out = gzip->memory;
        gzip->stream.avail_out = gzip->output_size;
        deflate(&gzip->stream, flush);
        part_write(gzip->part, gzip->memory, gzip->output_size - gzip->stream.avail_out);
    }
}

void gzip_write(struct gzip *gzip, const void *bytes, size_t count)
{
    compress_bytes(gzip, bytes, count, Z_NO_FLUSH);
}

void gzip_end(struct gzip *gzip, const void *bytes, size_t count)
{
    compress_bytes(gzip, bytes, count, Z_FINISH);
    if (gzip->part->span->reason == SAVE_CHECKPOINT)
        kept_memory = gzip->memory;
    else
        pages_unmap(gzip->memory, MEMORY_SIZE);
}
