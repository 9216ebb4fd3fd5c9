/* Reading DWARF's numbers and strings from bytes that may be damaged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Past its end a cursor is broken, and gives zeros and empty strings. */
struct cursor {
    const uint8_t *at, *end;
    bool is_big_endian, is_broken;
};

static inline void cursor_break(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->is_broken = true;
}

/* Moves on by so many bytes, and returns a cursor over them. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
    struct cursor taken = *cursor;
    if (size > (uint64_t)(cursor->end - cursor->at)) {
        cursor_break(cursor);
        return *cursor;
    }
    taken.end = cursor->at += size;
    return taken;
}

static inline uint8_t cursor_byte(struct cursor *cursor)
{
    if (cursor->at < cursor->end)
        return *cursor->at++;
    cursor_break(cursor);
    return 0;
}

static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        uint64_t byte = cursor_byte(cursor);
        value = cursor->is_big_endian ? value << 8 | byte : value | byte << (8 * i % 64);
    }
    return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0, shift = 0, byte;
    do {
        byte = cursor_byte(cursor);
        value |= (byte & 0x7f) << shift % 64;
        shift += 7;
    } while (byte & 0x80);
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline uint64_t cursor_unsigned(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *text = cursor->at;
    const uint8_t *end = text < cursor->end ? memchr(text, '\0', cursor->end - text) : NULL;
    if (!end) {
        cursor_break(cursor);
        return "";
    }
    cursor->at = end + 1;
    return (const char *)text;
}
