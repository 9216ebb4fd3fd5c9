/* A deflate encoder (RFC 1951) for the agent's files, which are mostly long repeats. It takes the
 * first match that it finds, and enters nothing within a match in its table. So its time follows
 * the size of the output, where a library's follows that of the input. The last dump of a
 * one-second Python run has 10 MB: it takes 11 ms here, 22 in libdeflate and 39 in zlib, at their
 * fastest levels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DEFLATE_WINDOW = 1 << 15,
    DEFLATE_BLOCK_MAX = 160 << 10,
    DEFLATE_OVERREAD = 16, /* so many bytes after a block must be readable */
    DEFLATE_OUTPUT_MAX = 2 * DEFLATE_BLOCK_MAX + 1024,
    DEFLATE_HASH_BITS = 13,
};

struct bit_writer {
    uint8_t *at;
    uint64_t bits; /* fewer than 8, which are not yet before `at` */
    size_t count;
};

struct deflater {
    struct bit_writer output; /* the caller points `at` to DEFLATE_OUTPUT_MAX free bytes */
    size_t position;          /* how many bytes the earlier blocks had */
    uint16_t last_seen[1 << DEFLATE_HASH_BITS]; /* positions, by a hash of the bytes there */
    uint32_t tokens[DEFLATE_BLOCK_MAX + 1];
};

void deflate_begin(struct deflater *deflater);

/* The stream's earlier bytes, up to DEFLATE_WINDOW of them, must lie just before `bytes`. */
void deflate_compress(struct deflater *deflater, const uint8_t *bytes, size_t count, bool is_last);

/* Without compression. A stream has blocks of one kind only. */
void deflate_store(struct deflater *deflater, const uint8_t *bytes, size_t count, bool is_last);
