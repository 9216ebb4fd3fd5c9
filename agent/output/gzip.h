/* Writing a part as a gzip file, without malloc. Errors show in part_commit(). A checkpoint is left
 * uncompressed, since it is seldom read. */
#pragma once

#include "output/part.h"

/* The caller puts its bytes straight into a buffer, up to so many at a time. */
enum { GZIP_ROOM = 1 << 13 };

struct gzip;

/* Sets where the first bytes go. Returns NULL if there is no memory. */
struct gzip *gzip_begin(struct part *part, uint8_t **at);

/* Takes the bytes up to `end`, and returns where the next ones go. */
uint8_t *gzip_advance(struct gzip *gzip, uint8_t *end);

void gzip_end(struct gzip *gzip, uint8_t *end);

/* A whole file at once. */
void gzip_write(struct part *part, const void *bytes, size_t count);
