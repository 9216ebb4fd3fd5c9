/* Huffman codes as deflate has them: canonical, of limited length, with the first bit lowest. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HUFFMAN_SYMBOLS_MAX = 286, HUFFMAN_LENGTH_MAX = 15, HUFFMAN_COUNT_BITS = 18 };

struct code {
    uint32_t bits, length;
};

/* A symbol whose count is 0 gets the length 0. But the first two always get a code, since decoders
 * may refuse a single one. `length_max` bits must be enough to number the symbols. */
void huffman_build(const uint32_t *counts, size_t symbol_count, unsigned length_max,
                   struct code *codes);
