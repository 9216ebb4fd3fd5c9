#include "output/gzip.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "output/deflate.h"
#include "util/pages.h"

enum { HEADER_SIZE = 10, TRAILER_SIZE = 8 };

/* Only the start of each array is touched by a small file. */
struct gzip {
    struct part *part;
    uint32_t crc, size;
    uint8_t output[HEADER_SIZE + DEFLATE_OUTPUT_MAX + TRAILER_SIZE];
    uint8_t input[DEFLATE_WINDOW + DEFLATE_BLOCK_MAX + DEFLATE_OVERREAD];
    struct deflater deflater;
};

/* From one checkpoint to the next, since its page faults would cost more than the writing. */
static struct gzip *kept;

static uint8_t *block_start(struct gzip *gzip)
{
    return gzip->input + DEFLATE_WINDOW;
}

static bool is_checkpoint(const struct gzip *gzip)
{
    return gzip->part->span->reason == SAVE_CHECKPOINT;
}

struct gzip *gzip_begin(struct part *part, uint8_t **at)
{
    /* Deflate, with no name and no time, made on Unix. */
    static const uint8_t header[HEADER_SIZE] = {0x1f, 0x8b, 8, [9] = 3};
    struct gzip *gzip = kept ? kept : pages_map(sizeof(*gzip));
    kept = NULL;
    if (!gzip) {
        part->error = ENOMEM;
        return NULL;
    }
    gzip->part = part;
    gzip->crc = gzip->size = 0;
    deflate_begin(&gzip->deflater);
    gzip->deflater.output.at = mempcpy(gzip->output, header, sizeof(header));
    *at = block_start(gzip);
    return gzip;
}

static void write_block(struct gzip *gzip, const uint8_t *end, bool is_last)
{
    const uint8_t *start = block_start(gzip);
    size_t count = end - start;
    gzip->crc = crc32_z(gzip->crc, start, count);
    gzip->size += count;
    (is_checkpoint(gzip) ? deflate_store : deflate_compress)(&gzip->deflater, start, count,
                                                             is_last);
    uint8_t *at = gzip->deflater.output.at;
    if (is_last)
        at = mempcpy(at, (uint32_t[]){gzip->crc, gzip->size}, TRAILER_SIZE);
    part_write(gzip->part, gzip->output, at - gzip->output);
    gzip->deflater.output.at = gzip->output;
}

uint8_t *gzip_advance(struct gzip *gzip, uint8_t *end)
{
    if (end - block_start(gzip) <= DEFLATE_BLOCK_MAX - GZIP_ROOM)
        return end;
    write_block(gzip, end, false);
    if (!is_checkpoint(gzip))
        memcpy(gzip->input, end - DEFLATE_WINDOW, DEFLATE_WINDOW);
    return block_start(gzip);
}

void gzip_end(struct gzip *gzip, uint8_t *end)
{
    write_block(gzip, end, true);
    if (is_checkpoint(gzip))
        kept = gzip;
    else
        pages_unmap(gzip, sizeof(*gzip));
}

void gzip_write(struct part *part, const void *bytes, size_t count)
{
    uint8_t *at;
    struct gzip *gzip = gzip_begin(part, &at);
    if (!gzip)
        return;
    for (size_t done = 0, size; done < count; done += size) {
        size = count - done < GZIP_ROOM ? count - done : GZIP_ROOM;
        at = gzip_advance(gzip, mempcpy(at, (const char *)bytes + done, size));
    }
    gzip_end(gzip, at);
}
