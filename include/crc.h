/* gzip's checksum, several times as fast as zlib's on long inputs.
 *
 * A CRC is the remainder of a division by a polynomial, so dividing first by a multiple of that
 * polynomial doesn't change it. x^300 + x^155 + x^117 + x^89 + 1 is one, also with x^128 for x,
 * and a division by it takes four XORs for 16 bytes. zlib gets only the remainder. The idea is that
 * of Sam Russell's Chorba algorithm. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>
#include <zlib.h>

enum { CRC_DEGREE = 300, CRC_BATCH = 1024 };

typedef uint64_t crc_word __attribute__((vector_size(16)));

/* Needs no initial value. */
struct crc_scratch {
    crc_word words[CRC_DEGREE + CRC_BATCH];
};

/* What the earlier words of the quotient add to the one at `at`. */
static inline crc_word crc_carried(const crc_word *at)
{
    return at[155 - CRC_DEGREE] ^ at[117 - CRC_DEGREE] ^ at[89 - CRC_DEGREE] ^ at[-CRC_DEGREE];
}

static inline crc_word crc_load(const uint8_t *bytes)
{
    crc_word word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* Gives what zlib's crc32() does. */
static inline uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t count,
                                  struct crc_scratch *scratch)
{
    enum { WORD = sizeof(crc_word), REMAINDER = CRC_DEGREE * WORD };
    if (count < 2 * REMAINDER)
        return crc32_z(crc, bytes, count);
    crc_word *earlier = memset(scratch->words, 0, REMAINDER), *quotient = earlier + CRC_DEGREE;
    earlier[0][0] = htole64(~crc); /* which is carried into the first word alone */
    for (size_t left = count / WORD - CRC_DEGREE, batch; left > 0; left -= batch) {
        batch = left < CRC_BATCH ? left : CRC_BATCH;
        for (size_t i = 0; i < batch; i++, bytes += WORD)
            quotient[i] = crc_load(bytes) ^ crc_carried(&quotient[i]);
        memmove(earlier, earlier + batch, REMAINDER);
    }
    memset(quotient, 0, REMAINDER);
    crc_word *remainder = earlier;
    for (size_t i = 0; i < CRC_DEGREE; i++, bytes += WORD)
        remainder[i] = crc_load(bytes) ^ crc_carried(&quotient[i]);
    return crc32_z(crc32_z(UINT32_MAX, (const uint8_t *)remainder, REMAINDER), bytes, count % WORD);
}
