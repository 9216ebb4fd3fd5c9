#include "base/inflate.h"

#include <endian.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { BLOCK_STORED, BLOCK_FIXED, BLOCK_DYNAMIC };
enum { END_OF_BLOCK = 256, LENGTH_SYMBOLS = 286, DISTANCE_SYMBOLS = 30, HEADER_SYMBOLS = 19 };
enum { KIND_END = 0x20, KIND_INVALID = 0x40, KIND_LITERAL = 0x80 };

struct bit_reader {
    const uint8_t *at; /* just after the `count` bits that are in `bits` */
    uint64_t bits;
    unsigned count;
};

/* Leaves at least 56 bits. */
ALWAYS_INLINE void refill(struct bit_reader *reader)
{
    uint64_t word;
    memcpy(&word, reader->at, sizeof(word));
    reader->bits |= le64toh(word) << reader->count;
    reader->at += 7 - reader->count / 8;
    reader->count |= 56;
}

ALWAYS_INLINE uint32_t take(struct bit_reader *reader, unsigned count)
{
    uint32_t value = reader->bits & ((UINT64_C(1) << count) - 1);
    reader->bits >>= count;
    reader->count -= count;
    return value;
}

ALWAYS_INLINE struct bit_reader resume(const struct inflater *inflater)
{
    struct bit_reader reader = {.at = inflater->at};
    refill(&reader);
    take(&reader, inflater->bit);
    return reader;
}

ALWAYS_INLINE void suspend(struct inflater *inflater, struct bit_reader reader)
{
    inflater->at = reader.at - (reader.count + 7) / 8;
    inflater->bit = -reader.count % 8;
}

/* Lengths and distances are like floating-point numbers. */
static struct inflate_entry ranged_entry(unsigned symbol, unsigned kept_bits, unsigned smallest)
{
    unsigned extra_bits = symbol >> kept_bits ? (symbol >> kept_bits) - 1 : 0;
    return (struct inflate_entry){0, extra_bits,
                                  ((symbol - (extra_bits << kept_bits)) << extra_bits) + smallest};
}

static struct inflate_entry length_entry(unsigned symbol)
{
    if (symbol <= END_OF_BLOCK)
        return (struct inflate_entry){0, symbol < END_OF_BLOCK ? KIND_LITERAL : KIND_END, symbol};
    if (symbol >= LENGTH_SYMBOLS - 1)
        return (struct inflate_entry){0, symbol < LENGTH_SYMBOLS ? 0 : KIND_INVALID, 258};
    return ranged_entry(symbol - END_OF_BLOCK - 1, 2, 3);
}

static struct inflate_entry distance_entry(unsigned symbol)
{
    return symbol < DISTANCE_SYMBOLS ? ranged_entry(symbol, 1, 1)
                                     : (struct inflate_entry){.extra_bits = KIND_INVALID};
}

/* The table doubles with each length, and codes count up from their other end. */
static void fill_table(struct inflate_code *code)
{
    const struct inflate_entry *entry = code->in_order;
    code->table[0] = (struct inflate_entry){0};
    for (size_t length = 1, size = 1, place = 0; length <= INFLATE_TABLE_BITS;
         length++, size *= 2) {
        memcpy(code->table + size, code->table, size * sizeof(*entry));
        for (size_t i = 0; i < code->counts[length]; i++) {
            code->table[place] = *entry++;
            for (size_t bit = size; bit && !((place ^= bit) & bit);)
                bit /= 2;
        }
    }
}

/* Returns false unless the code is complete, or has one symbol at most. */
static bool build_code(struct inflate_code *code, const uint8_t *lengths, size_t count,
                       struct inflate_entry (*entry_of)(unsigned symbol))
{
    memset(code->counts, 0, sizeof(code->counts));
    for (size_t i = 0; i < count; i++)
        code->counts[lengths[i]]++;
    size_t starts[INFLATE_CODE_MAX + 2] = {0}, space = 0;
    for (size_t length = 1; length <= INFLATE_CODE_MAX; length++) {
        starts[length + 1] = starts[length] + code->counts[length];
        space = 2 * space + code->counts[length];
    }
    size_t used = starts[INFLATE_CODE_MAX + 1];
    if (space != 1 << INFLATE_CODE_MAX && (used > 1 || used != code->counts[1]))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (lengths[i]) {
            struct inflate_entry entry = entry_of(i);
            entry.length = lengths[i];
            code->in_order[starts[lengths[i]]++] = entry;
        }
    }
    fill_table(code);
    return true;
}

static struct inflate_entry find_long_code(const struct inflate_code *code, uint64_t bits)
{
    for (size_t length = 1, first = 0, rank = 0; length <= INFLATE_CODE_MAX; length++, bits /= 2) {
        rank = 2 * rank + bits % 2;
        if (rank < code->counts[length])
            return code->in_order[first + rank];
        rank -= code->counts[length];
        first += code->counts[length];
    }
    return (struct inflate_entry){.extra_bits = KIND_INVALID};
}

ALWAYS_INLINE struct inflate_entry peek(const struct inflate_code *code,
                                        const struct bit_reader *reader)
{
    return code->table[reader->bits % (1 << INFLATE_TABLE_BITS)];
}

ALWAYS_INLINE struct inflate_entry decode(const struct inflate_code *code,
                                          struct bit_reader *reader)
{
    struct inflate_entry entry = peek(code, reader);
    if (__builtin_expect(entry.length == 0, 0))
        entry = find_long_code(code, reader->bits);
    take(reader, entry.length);
    return entry;
}

static bool use_fixed_codes(struct inflater *inflater)
{
    uint8_t lengths[INFLATE_SYMBOLS_MAX];
    for (size_t i = 0; i < INFLATE_SYMBOLS_MAX; i++)
        lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : 8;
    return build_code(&inflater->lengths, lengths, INFLATE_SYMBOLS_MAX, length_entry) &&
           build_code(&inflater->distances, memset(lengths, 5, 32), 32, distance_entry);
}

static bool read_code_lengths(const struct inflate_code *code, struct bit_reader *reader,
                              uint8_t *lengths, size_t count)
{
    enum { REPEAT_LAST = 16, FEW_ZEROS };
    for (size_t done = 0, repeats; done < count; done += repeats) {
        refill(reader);
        struct inflate_entry entry = decode(code, reader);
        repeats = entry.value < REPEAT_LAST    ? 1
                  : entry.value == REPEAT_LAST ? 3 + take(reader, 2)
                  : entry.value == FEW_ZEROS   ? 3 + take(reader, 3)
                                               : 11 + take(reader, 7);
        if (entry.extra_bits != KIND_LITERAL || repeats > count - done ||
            (entry.value == REPEAT_LAST && done == 0))
            return false;
        memset(lengths + done,
               entry.value < REPEAT_LAST    ? entry.value
               : entry.value == REPEAT_LAST ? lengths[done - 1]
                                            : 0,
               repeats);
    }
    return true;
}

static bool read_codes(struct inflater *inflater, struct bit_reader *reader)
{
    static const uint8_t order[HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    size_t length_count = 257 + take(reader, 5), distance_count = 1 + take(reader, 5);
    uint8_t lengths[LENGTH_SYMBOLS + DISTANCE_SYMBOLS] = {0};
    for (size_t i = 0, count = 4 + take(reader, 4); i < count; i++) {
        refill(reader);
        lengths[order[i]] = take(reader, 3);
    }
    return length_count <= LENGTH_SYMBOLS && distance_count <= DISTANCE_SYMBOLS &&
           build_code(&inflater->lengths, lengths, HEADER_SYMBOLS, length_entry) &&
           read_code_lengths(&inflater->lengths, reader, lengths, length_count + distance_count) &&
           lengths[END_OF_BLOCK] &&
           build_code(&inflater->lengths, lengths, length_count, length_entry) &&
           build_code(&inflater->distances, lengths + length_count, distance_count, distance_entry);
}

static enum inflate_state read_header(struct inflater *inflater)
{
    struct bit_reader reader = resume(inflater);
    inflater->is_last_block = take(&reader, 1);
    unsigned type = take(&reader, 2);
    bool is_valid = type == BLOCK_FIXED ? use_fixed_codes(inflater)
                                        : type == BLOCK_DYNAMIC && read_codes(inflater, &reader);
    if (type == BLOCK_STORED) {
        take(&reader, reader.count % 8);
        inflater->stored_left = take(&reader, 16);
        is_valid = (inflater->stored_left ^ take(&reader, 16)) == UINT16_MAX;
    }
    suspend(inflater, reader);
    return !is_valid ? INFLATE_DAMAGED : type == BLOCK_STORED ? INFLATE_STORED : INFLATE_CODED;
}

static void end_block(struct inflater *inflater)
{
    inflater->state = inflater->is_last_block ? INFLATE_DONE : INFLATE_HEADER;
}

static uint8_t *copy_stored(struct inflater *inflater, size_t available, uint8_t *out, size_t room)
{
    size_t count = available < room ? available : room;
    count = count < inflater->stored_left ? count : inflater->stored_left;
    memcpy(out, inflater->at, count);
    inflater->at += count;
    if ((inflater->stored_left -= count) == 0)
        end_block(inflater);
    return out + count;
}

ALWAYS_INLINE uint8_t *copy_match(uint8_t *out, size_t length, size_t distance)
{
    enum { STEP = 16, STEPS = 5 };
    uint8_t *end = out + length;
    if (__builtin_expect(distance < STEP, 0)) {
        for (; out < end; out++)
            *out = *(out - distance);
        return end;
    }
    do {
#pragma GCC unroll 5
        for (int i = 0; i < STEPS; i++, out += STEP)
            memcpy(out, out - distance, STEP);
    } while (out < end);
    return end;
}

/* One refill is enough for several short literals, or for one match. */
static uint8_t *decode_symbols(struct inflater *inflater, const uint8_t *input_limit,
                               const uint8_t *start, uint8_t *out, const uint8_t *limit)
{
    struct bit_reader reader = resume(inflater);
    do {
        refill(&reader);
#pragma GCC unroll 5
        for (int i = 0; i < 56 / INFLATE_TABLE_BITS; i++) {
            struct inflate_entry entry = peek(&inflater->lengths, &reader);
            if (entry.extra_bits != KIND_LITERAL)
                goto other;
            take(&reader, entry.length);
            *out++ = entry.value;
        }
        continue;
    other:
        refill(&reader);
        struct inflate_entry entry = decode(&inflater->lengths, &reader);
        if (entry.extra_bits == KIND_LITERAL) {
            *out++ = entry.value;
            continue;
        }
        if (entry.extra_bits == KIND_END) {
            end_block(inflater);
            break;
        }
        size_t length = entry.value + take(&reader, entry.extra_bits % KIND_END);
        struct inflate_entry far = decode(&inflater->distances, &reader);
        size_t distance = far.value + take(&reader, far.extra_bits % KIND_END);
        if (((entry.extra_bits | far.extra_bits) & KIND_INVALID) ||
            distance > (size_t)(out - start)) {
            inflater->state = INFLATE_DAMAGED;
            break;
        }
        out = copy_match(out, length, distance);
    } while (reader.at <= input_limit && out < limit);
    suspend(inflater, reader);
    return out;
}

uint8_t *inflate_some(struct inflater *inflater, const uint8_t *input_limit, const uint8_t *start,
                      uint8_t *out, const uint8_t *limit)
{
    while (inflater->state < INFLATE_DONE && inflater->at <= input_limit && out < limit) {
        if (inflater->state == INFLATE_HEADER)
            inflater->state = read_header(inflater);
        else if (inflater->state == INFLATE_STORED)
            out = copy_stored(inflater, input_limit + 1 - inflater->at, out, limit - out);
        else
            out = decode_symbols(inflater, input_limit, start, out, limit);
    }
    if (inflater->state == INFLATE_DONE && inflater->bit) {
        inflater->at++;
        inflater->bit = 0;
    }
    return out;
}
