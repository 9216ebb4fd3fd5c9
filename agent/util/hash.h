/* Hash functions for tables. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "util/compiler.h"

/* Spreads a key over a table of 2^bits places. */
ALWAYS_INLINE size_t spread(uint64_t key, unsigned bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

ALWAYS_INLINE uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    __uint128_t product = (__uint128_t)(hash ^ value ^ 0x2d358dccaa6c78a5) * 0x8bb84b93962eacc9;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}
