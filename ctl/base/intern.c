#include "base/intern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/id_map.h"

static VECTOR(char *) strings;
static struct id_map string_ids;

size_t utf8_decode(const char *text, size_t length, unsigned *character)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)text[0];
    *character = lead;
    if (lead < 0x80)
        return lead != 0;
    size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead >= 0xf8 || size > length)
        return 0;
    unsigned value = lead & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3f);
    }
    *character = value;
    return value < smallest[size] || value > 0x10ffff || value >> 11 == 0x1b ? 0 : size;
}

static size_t valid_prefix(const char *text, size_t length)
{
    size_t at = 0;
    unsigned character;
    while (at < length && (signed char)text[at] > 0)
        at++;
    for (size_t size; at < length && (size = utf8_decode(text + at, length - at, &character));)
        at += size;
    return at;
}

static const char *intern_valid(const char *text, size_t length)
{
    for (uint64_t key = XXH3_64bits(text, length);; key++) {
        uint32_t id = FIND_OR_PUSH(strings, &string_ids, key, xstrndup(text, length));
        const char *known = strings.items[id];
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return known;
    }
}

const char *intern_span(const char *text, size_t length)
{
    size_t at = valid_prefix(text, length);
    if (at == length)
        return intern_valid(text, length);
    AUTO_FREE char *repaired = memcpy(xcalloc(length + 1, 1), text, length);
    for (; at < length; at += valid_prefix(repaired + at, length - at))
        repaired[at] = '?';
    return intern_valid(repaired, length);
}

const char *intern(const char *text)
{
    static const char *empty; /* which is asked for most */
    if (text && text[0])
        return intern_span(text, strlen(text));
    return empty = empty ?: intern_span("", 0);
}

const char *intern_vformat(const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    AUTO_FREE char *text = xcalloc(size, 1);
    vsnprintf(text, size, format, arguments);
    return intern(text);
}

const char *intern_format(const char *format, ...)
{
    return INTERN_ARGUMENTS(format);
}

const char *intern_printable(const char *text)
{
    text = intern(text);
    AUTO_FREE char *result = xstrdup(text);
    char *to = result;
    unsigned character;
    for (size_t left = strlen(text), size; left > 0; text += size, left -= size) {
        size = utf8_decode(text, left, &character);
        to = is_control_character(character) ? stpcpy(to, "?") : mempcpy(to, text, size);
    }
    return intern_span(result, to - result);
}
