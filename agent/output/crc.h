/* gzip's checksum, several times as fast as zlib's on long inputs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { CRC_DEGREE = 300, CRC_BATCH = 1024 };

typedef uint64_t crc_word __attribute__((vector_size(16)));

/* Needs no initial value. */
struct crc_scratch {
    crc_word words[CRC_DEGREE + CRC_BATCH];
};

/* Gives what zlib's crc32() does. */
uint32_t crc_update(uint32_t crc, const uint8_t *bytes, size_t count, struct crc_scratch *scratch);
