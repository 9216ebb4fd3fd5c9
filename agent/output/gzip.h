/* Writing a part through gzip, without malloc. Errors show in part_commit(). */
#pragma once

#include <zlib.h>

#include "output/part.h"

struct gzip {
    z_stream stream;
    struct part *part;
    int level;
    unsigned char *memory; /* NULL until there is something to write */
    size_t memory_used, output_size;
};

void gzip_begin(struct gzip *gzip, struct part *part, int level);
void gzip_write(struct gzip *gzip, const void *bytes, size_t count);

/* Writes the last bytes. If they are the only ones, zlib gets tables no larger than they need. */
void gzip_end(struct gzip *gzip, const void *bytes, size_t count);
