#include "util/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "util/compiler.h"
#include "util/pages.h"

/* Most texts are small and short-lived. These buffers spare each an mmap, a page fault and an
 * munmap. */
enum { SMALL_COUNT = 32, SMALL_BYTES = 512 };
static char small_buffers[SMALL_COUNT][SMALL_BYTES] LARGE;
static atomic_bool small_taken[SMALL_COUNT];

static bool take_small_buffer(struct text *text)
{
    for (size_t i = 0; i < SMALL_COUNT; i++) {
        if (!atomic_exchange(&small_taken[i], true)) {
            *text = (struct text){.data = small_buffers[i], .capacity = SMALL_BYTES};
            return true;
        }
    }
    return false;
}

static bool has_small_buffer(const struct text *text)
{
    return text->capacity == SMALL_BYTES;
}

static bool grow(struct text *text, size_t size)
{
    if (!text->data && size <= SMALL_BYTES && take_small_buffer(text))
        return true;
    if (!text->data || !has_small_buffer(text))
        return pages_reserve(&text->data, &text->capacity, size, 1);
    struct text larger = {.length = text->length};
    if (!pages_reserve(&larger.data, &larger.capacity, size, 1))
        return false;
    memcpy(larger.data, text->data, text->length);
    text_free(text);
    *text = larger;
    return true;
}

static bool make_room(struct text *text, size_t count)
{
    size_t size = text->length + count + 1;
    if (!text->failed && size > text->capacity && !grow(text, size))
        text->failed = true;
    return !text->failed;
}

void text_append(struct text *text, const void *bytes, size_t count)
{
    if (count == 0 || !make_room(text, count))
        return;
    memcpy(text->data + text->length, bytes, count);
    text->length += count;
    text->data[text->length] = '\0';
}

void text_format(struct text *text, const char *format, ...)
{
    size_t wanted = 0;
    while (make_room(text, wanted)) {
        size_t room = text->capacity - text->length;
        va_list arguments;
        va_start(arguments, format);
        int count = vsnprintf(text->data + text->length, room, format, arguments);
        va_end(arguments);
        if (count >= 0 && (size_t)count < room) {
            text->length += count;
            return;
        }
        text->data[text->length] = '\0';
        text->failed = count < 0;
        wanted = count;
    }
}

void text_free(struct text *text)
{
    if (has_small_buffer(text))
        small_taken[(text->data - small_buffers[0]) / SMALL_BYTES] = false;
    else
        pages_unmap(text->data, text->capacity);
    *text = (struct text){0};
}

/* The length of the well-formed character at the start of a string, or 0. RFC 3629, section 4. */
static size_t character_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    unsigned lowest = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < lowest || bytes[1] > highest)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

bool is_utf8(const char *string)
{
    size_t length = 1;
    while (*string && (length = character_length(string)))
        string += length;
    return length != 0;
}

static void append_quoted(struct text *text, const char *string)
{
    text_append(text, "\"", 1);
    while (*string) {
        size_t length = character_length(string);
        if (length == 0)
            text_format(text, "\\ufffd");
        else if (*string == '"' || *string == '\\')
            text_format(text, "\\%c", *string);
        else if ((unsigned char)*string < ' ' || *string == 0x7f)
            text_format(text, "\\u%04x", *string);
        else
            text_append(text, string, length);
        string += length ? length : 1;
    }
    text_append(text, "\"", 1);
}

static void begin_value(struct text *text, const char *key)
{
    if (text->length > 0 && !strchr("{[", text->data[text->length - 1]))
        text_append(text, ",", 1);
    if (key) {
        append_quoted(text, key);
        text_append(text, ":", 1);
    }
}

void json_string(struct text *text, const char *key, const char *value)
{
    begin_value(text, key);
    append_quoted(text, value);
}

void json_integer(struct text *text, const char *key, int64_t value)
{
    begin_value(text, key);
    text_format(text, "%" PRId64, value);
}

void json_unless_zero(struct text *text, const char *key, int64_t value)
{
    if (value)
        json_integer(text, key, value);
}

void json_boolean(struct text *text, const char *key, bool value)
{
    begin_value(text, key);
    text_format(text, "%s", value ? "true" : "false");
}

void json_open(struct text *text, const char *key, char bracket)
{
    begin_value(text, key);
    text_append(text, &bracket, 1);
}

void json_close(struct text *text, char bracket)
{
    text_append(text, &bracket, 1);
}

void json_splice(struct text *text, const struct text *members)
{
    text->failed |= members->failed;
    if (members->length == 0)
        return;
    begin_value(text, NULL);
    text_append(text, members->data, members->length);
}
