/* Writing a part through gzip, without malloc. Errors show in part_commit(). */
#pragma once

#include <zlib.h>

#include "output/part.h"

struct gzip {
    z_stream stream;
    struct part *part;
    unsigned char *memory;
    size_t memory_used;
};

void gzip_begin(struct gzip *gzip, struct part *part, int level);
void gzip_write(struct gzip *gzip, const void *bytes, size_t count);
void gzip_end(struct gzip *gzip);
