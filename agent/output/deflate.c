#include "output/deflate.h"

#include <string.h>

#include "output/huffman.h"
#include "util/hash.h"

enum { BLOCK_STORED = 0, BLOCK_DYNAMIC = 2, STORED_MAX = 0xffff };
enum { END_OF_BLOCK = 256, LENGTH_SYMBOLS = 286, DISTANCE_SYMBOLS = 30, HEADER_SYMBOLS = 19 };
enum { HASHED_BYTES = 5, MATCH_MIN = 4, MATCH_MAX = 257, HEADER_LENGTH_MAX = 7 };

/* A token is a literal or a match. From its lowest bit, it has the byte or END_OF_BLOCK plus the
 * length, the distance's symbol, and the distance's extra bits. */
enum { VALUES = END_OF_BLOCK + MATCH_MAX + 1, VALUE_BITS = 10, DISTANCE_BITS = 5 };
enum { NO_DISTANCE = DISTANCE_SYMBOLS };

_Static_assert(DEFLATE_BLOCK_MAX < 1 << HUFFMAN_COUNT_BITS, "a block's counts must fit");

struct counts {
    uint32_t values[VALUES], distances[DISTANCE_SYMBOLS];
};

/* A length or distance in deflate's form: like a floating-point number, and the bits it leaves out.
 */
struct split {
    uint32_t symbol, extra, extra_length;
};

ALWAYS_INLINE struct split split(uint32_t number, unsigned kept_bits)
{
    unsigned extra_length = (31 ^ __builtin_clz(number | 1u << kept_bits)) - kept_bits;
    return (struct split){(extra_length << kept_bits) + (number >> extra_length),
                          number & ((1u << extra_length) - 1), extra_length};
}

static struct split split_length(uint32_t length)
{
    struct split parts = split(length - 3, 2);
    parts.symbol += END_OF_BLOCK + 1;
    return parts;
}

ALWAYS_INLINE uint64_t load(const uint8_t *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

ALWAYS_INLINE size_t match_length(const uint8_t *at, const uint8_t *earlier, size_t limit)
{
    for (size_t length = MATCH_MIN; length < limit; length += 8) {
        uint64_t difference = load(at + length) ^ load(earlier + length);
        if (difference) {
            length += __builtin_ctzll(difference) / 8;
            return length < limit ? length : limit;
        }
    }
    return limit;
}

/* Returns the end of the tokens. An entry of the table that is unused or has wrapped around still
 * leads to some earlier byte of the stream, and the comparison decides. */
static uint32_t *find_matches(struct deflater *deflater, const uint8_t *at, size_t count,
                              struct counts *counts)
{
    const uint8_t *end = at + count;
    uintptr_t origin = (uintptr_t)at - deflater->position;
    uint32_t *token = deflater->tokens;
    while (at < end) {
        uint32_t value = *at, rest = NO_DISTANCE;
        size_t length = 1, left = end - at;
        if (LIKELY(left >= HASHED_BYTES)) {
            uint64_t next = load(at);
            uint16_t *seen =
                &deflater->last_seen[spread(next << (64 - 8 * HASHED_BYTES), DEFLATE_HASH_BITS)];
            uint16_t position = (uintptr_t)at - origin, distance = position - *seen;
            *seen = position;
            if (distance - 1u < DEFLATE_WINDOW && (uint32_t)load(at - distance) == (uint32_t)next) {
                length = match_length(at, at - distance, left < MATCH_MAX ? left : MATCH_MAX);
                struct split parts = split(distance - 1, 1);
                counts->distances[parts.symbol]++;
                value = END_OF_BLOCK + length;
                rest = parts.extra << DISTANCE_BITS | parts.symbol;
            }
        }
        counts->values[value]++;
        *token++ = rest << VALUE_BITS | value;
        at += length;
    }
    counts->values[END_OF_BLOCK]++;
    *token++ = NO_DISTANCE << VALUE_BITS | END_OF_BLOCK;
    return token;
}

/* Takes up to 56 bits. */
ALWAYS_INLINE void put_bits(struct bit_writer *output, uint64_t bits, size_t count)
{
    output->bits |= bits << output->count;
    output->count += count;
    memcpy(output->at, &output->bits, sizeof(output->bits));
    output->at += output->count / 8;
    output->bits >>= output->count & ~7;
    output->count %= 8;
}

static void pad_to_byte(struct bit_writer *output)
{
    put_bits(output, 0, -output->count % 8);
}

/* The lengths of the block's two codes, themselves in a Huffman code. */
static void put_code_lengths(struct bit_writer *output, const struct code *codes)
{
    static const uint8_t order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    uint32_t counts[HEADER_SYMBOLS] = {0};
    struct code header[HEADER_SYMBOLS];
    for (size_t i = 0; i < LENGTH_SYMBOLS + DISTANCE_SYMBOLS; i++)
        counts[codes[i].length]++;
    huffman_build(counts, HEADER_SYMBOLS, HEADER_LENGTH_MAX, header);
    put_bits(output, LENGTH_SYMBOLS - 257, 5);
    put_bits(output, DISTANCE_SYMBOLS - 1, 5);
    put_bits(output, HEADER_SYMBOLS - 4, 4);
    for (size_t i = 0; i < HEADER_SYMBOLS; i++)
        put_bits(output, header[order[i]].length, 3);
    for (size_t i = 0; i < LENGTH_SYMBOLS + DISTANCE_SYMBOLS; i++)
        put_bits(output, header[codes[i].length].bits, header[codes[i].length].length);
}

/* `codes` gets those of the literals and lengths, then those of the distances. */
static void choose_codes(const struct counts *counts, struct code *codes)
{
    uint32_t symbols[LENGTH_SYMBOLS] = {0};
    memcpy(symbols, counts->values, (END_OF_BLOCK + 1) * sizeof(*symbols));
    for (uint32_t length = MATCH_MIN; length <= MATCH_MAX; length++)
        symbols[split_length(length).symbol] += counts->values[END_OF_BLOCK + length];
    huffman_build(symbols, LENGTH_SYMBOLS, HUFFMAN_LENGTH_MAX, codes);
    huffman_build(counts->distances, DISTANCE_SYMBOLS, HUFFMAN_LENGTH_MAX, codes + LENGTH_SYMBOLS);
}

/* A literal has a distance of no bits, which saves a branch that can't be predicted. */
static void put_tokens(struct bit_writer *output, const uint32_t *token, const uint32_t *end,
                       const struct code *codes)
{
    struct code values[VALUES], distances[DISTANCE_SYMBOLS + 1] = {0};
    uint8_t whole_lengths[DISTANCE_SYMBOLS + 1] = {0}; /* with the extra bits */
    memcpy(values, codes, (END_OF_BLOCK + 1) * sizeof(*codes));
    for (uint32_t length = MATCH_MIN; length <= MATCH_MAX; length++) {
        struct split parts = split_length(length);
        struct code code = codes[parts.symbol];
        values[END_OF_BLOCK + length] =
            (struct code){code.bits | parts.extra << code.length, code.length + parts.extra_length};
    }
    for (size_t i = 0; i < DISTANCE_SYMBOLS; i++) {
        distances[i] = codes[LENGTH_SYMBOLS + i];
        whole_lengths[i] = distances[i].length + (i < 2 ? 0 : i / 2 - 1);
    }
    struct bit_writer local = *output;
    for (; token < end; token++) {
        struct code value = values[*token % (1 << VALUE_BITS)];
        size_t symbol = (*token >> VALUE_BITS) % (1 << DISTANCE_BITS);
        uint64_t extra = *token >> (VALUE_BITS + DISTANCE_BITS);
        uint64_t distance = distances[symbol].bits | extra << distances[symbol].length;
        put_bits(&local, value.bits | distance << value.length,
                 value.length + whole_lengths[symbol]);
    }
    *output = local;
}

void deflate_begin(struct deflater *deflater)
{
    deflater->output = (struct bit_writer){0};
    deflater->position = 0;
}

void deflate_compress(struct deflater *deflater, const uint8_t *bytes, size_t count, bool is_last)
{
    struct counts counts = {0};
    struct code codes[LENGTH_SYMBOLS + DISTANCE_SYMBOLS];
    if (deflater->position == 0)
        memset(deflater->last_seen, 0, sizeof(deflater->last_seen));
    const uint32_t *end = find_matches(deflater, bytes, count, &counts);
    deflater->position += count;
    choose_codes(&counts, codes);
    put_bits(&deflater->output, BLOCK_DYNAMIC << 1 | is_last, 3);
    put_code_lengths(&deflater->output, codes);
    put_tokens(&deflater->output, deflater->tokens, end, codes);
    if (is_last)
        pad_to_byte(&deflater->output);
}

void deflate_store(struct deflater *deflater, const uint8_t *bytes, size_t count, bool is_last)
{
    struct bit_writer *output = &deflater->output;
    do {
        size_t size = count < STORED_MAX ? count : STORED_MAX;
        put_bits(output, BLOCK_STORED << 1 | (is_last && size == count), 3);
        pad_to_byte(output);
        put_bits(output, (size ^ STORED_MAX) << 16 | size, 32);
        output->at = mempcpy(output->at, bytes, size);
        bytes += size;
        count -= size;
    } while (count > 0);
}
