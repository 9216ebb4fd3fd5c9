/* A decoder of deflate streams (RFC 1951). It is about twice as fast as zlib's, mainly because all
 * earlier output stays in memory and a little may be written past its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    INFLATE_LOOKAHEAD = 1024, /* a step reads fewer bytes than this */
    INFLATE_OVERRUN = 512,    /* and writes fewer than this past the output's limit */
    INFLATE_CODE_MAX = 15,
    INFLATE_TABLE_BITS = 11,
    INFLATE_SYMBOLS_MAX = 288,
};

/* What a code stands for. */
struct inflate_entry {
    uint8_t length;     /* of the code; 0 in the table's places for longer ones */
    uint8_t extra_bits; /* or one of the kinds in inflate.c */
    uint16_t value;
};

struct inflate_code {
    struct inflate_entry table[1 << INFLATE_TABLE_BITS];
    struct inflate_entry in_order[INFLATE_SYMBOLS_MAX];
    uint16_t counts[INFLATE_CODE_MAX + 1]; /* by length */
};

enum inflate_state { INFLATE_HEADER, INFLATE_STORED, INFLATE_CODED, INFLATE_DONE, INFLATE_DAMAGED };

/* A stream begins with `state`, `bit` and `is_last_block` at 0. */
struct inflater {
    enum inflate_state state;
    bool is_last_block;
    const uint8_t *at; /* the input */
    unsigned bit;      /* how many of that byte's are used */
    size_t stored_left;
    struct inflate_code lengths, distances;
};

/* Decodes until the input is past `input_limit`, the output has reached `limit`, or the stream is
 * done or damaged. The stream's output so far lies from `start` to `out`. Returns its new end. */
uint8_t *inflate_some(struct inflater *inflater, const uint8_t *input_limit, const uint8_t *start,
                      uint8_t *out, const uint8_t *limit);
