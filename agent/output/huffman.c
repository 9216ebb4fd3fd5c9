#include "output/huffman.h"

#include <string.h>

struct leaf {
    uint32_t symbol : 32 - HUFFMAN_COUNT_BITS, count : HUFFMAN_COUNT_BITS;
};

/* A radix sort, the rarest first. qsort() may call malloc. */
static void sort_leaves(struct leaf *leaves, size_t count)
{
    enum { DIGIT_BITS = 6, DIGITS = 1 << DIGIT_BITS };
    for (unsigned shift = 0; shift < HUFFMAN_COUNT_BITS; shift += DIGIT_BITS) {
        struct leaf sorted[HUFFMAN_SYMBOLS_MAX];
        uint16_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(leaves[i].count >> shift) % DIGITS + 1]++;
        for (size_t i = 1; i < DIGITS; i++)
            starts[i] += starts[i - 1];
        for (size_t i = 0; i < count; i++)
            sorted[starts[(leaves[i].count >> shift) % DIGITS]++] = leaves[i];
        memcpy(leaves, sorted, count * sizeof(*leaves));
    }
}

/* Builds the tree as if no count were below `floor`, and returns the greatest length. The joins
 * come out in order of weight, so the lightest node is the next leaf or the next join. */
static unsigned set_lengths(const struct leaf *leaves, size_t count, uint32_t floor,
                            struct code *codes)
{
    uint32_t weights[2 * HUFFMAN_SYMBOLS_MAX] = {0}; /* the leaves, then the joins */
    uint16_t parents[2 * HUFFMAN_SYMBOLS_MAX] = {0}, depths[2 * HUFFMAN_SYMBOLS_MAX] = {0};
    for (size_t i = 0; i < count; i++)
        weights[i] = leaves[i].count > floor ? leaves[i].count : floor;
    size_t root = 2 * count - 2;
    for (size_t leaf = 0, join = count, next = count; next <= root; next++) {
        for (int child = 0; child < 2; child++) {
            size_t lightest =
                leaf < count && (join == next || weights[leaf] <= weights[join]) ? leaf++ : join++;
            weights[next] += weights[lightest];
            parents[lightest] = next;
        }
    }
    for (size_t i = root; i-- > 0;)
        depths[i] = depths[parents[i]] + 1;
    for (size_t i = 0; i < count; i++)
        codes[leaves[i].symbol].length = depths[i];
    return depths[0];
}

static uint32_t reverse_bits(uint32_t bits, unsigned length)
{
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0f0f) << 4 | (bits >> 4 & 0x0f0f);
    return __builtin_bswap16(bits) >> (16 - length);
}

static void set_bits(struct code *codes, size_t count)
{
    uint32_t of_length[HUFFMAN_LENGTH_MAX + 1] = {0}, next[HUFFMAN_LENGTH_MAX + 1] = {0};
    for (size_t i = 0; i < count; i++)
        of_length[codes[i].length]++;
    for (size_t length = 1; length < HUFFMAN_LENGTH_MAX; length++)
        next[length + 1] = (next[length] + of_length[length]) << 1;
    for (struct code *code = codes; code < codes + count; code++)
        code->bits = reverse_bits(next[code->length]++, code->length);
}

void huffman_build(const uint32_t *counts, size_t symbol_count, unsigned length_max,
                   struct code *codes)
{
    struct leaf leaves[HUFFMAN_SYMBOLS_MAX] = {{0, counts[0]}, {1, counts[1]}};
    size_t count = 2;
    for (size_t i = count; i < symbol_count; i++) {
        leaves[count] = (struct leaf){i, counts[i]};
        count += counts[i] != 0;
    }
    sort_leaves(leaves, count);
    memset(codes, 0, symbol_count * sizeof(*codes));
    for (uint32_t floor = 1; set_lengths(leaves, count, floor, codes) > length_max;)
        floor *= 2;
    set_bits(codes, symbol_count);
}
