/* A list is a JSON string that begins with a byte which UTF-8 never has. Then come varints: twice a
 * whole number, or 1 followed by the bytes of a double. */
#include "report/number_list.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARK = 0xff, DOUBLE_FOLLOWS = 1, NUMBER_SIZE_MAX = 32 };

void number_list_add(struct number_list *list, double number)
{
    if (list->count == 0)
        VECTOR_PUSH(*list, MARK);
    bool is_whole = number >= 0 && number < 0x1p62 && number == (double)(int64_t)number;
    uint64_t code = is_whole ? (uint64_t)number << 1 : DOUBLE_FOLLOWS;
    for (; code >= 0x80; code >>= 7)
        VECTOR_PUSH(*list, (unsigned char)(code | 0x80));
    VECTOR_PUSH(*list, (unsigned char)code);
    for (size_t i = 0; !is_whole && i < sizeof(number); i++)
        VECTOR_PUSH(*list, ((const unsigned char *)&number)[i]);
}

json_t *number_list_finish(struct number_list *list)
{
    json_t *value =
        list->count ? json_stringn_nocheck((char *)list->items, list->count) : json_array();
    free(list->items);
    *list = (struct number_list){0};
    return value;
}

/* Prints the number at *at, and steps past it. Returns the end of the text. */
static char *print_number(char *to, const unsigned char **at)
{
    uint64_t code = 0;
    for (int shift = 0;; shift += 7) {
        code |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            break;
    }
    if (code == DOUBLE_FOLLOWS) {
        double number;
        memcpy(&number, *at, sizeof(number));
        *at += sizeof(number);
        return isfinite(number) ? to + sprintf(to, "%.15g", number) : stpcpy(to, "null");
    }
    char digits[20];
    size_t count = 0;
    for (code >>= 1; count == 0 || code > 0; code /= 10)
        digits[count++] = (char)('0' + code % 10);
    while (count > 0)
        *to++ = digits[--count];
    return to;
}

static void dump_list(const json_t *list, json_dump_callback_t write, void *context)
{
    const unsigned char *at = (const unsigned char *)json_string_value(list);
    const unsigned char *end = at++ + json_string_length(list);
    char text[1 << 16], *to = text;
    for (char separator = '['; at < end; separator = ',') {
        *to++ = separator;
        to = print_number(to, &at);
        if (to + NUMBER_SIZE_MAX > text + sizeof(text)) {
            write(text, to - text, context);
            to = text;
        }
    }
    *to++ = ']';
    write(text, to - text, context);
}

void number_list_dump(const json_t *data, json_dump_callback_t write, void *context)
{
    const char *key, *separator = "";
    json_t *value;
    if (json_is_object(data)) {
        write("{", 1, context);
        json_object_foreach ((json_t *)data, key, value) {
            json_auto_t *name = json_string(key);
            write(separator, strlen(separator), context);
            number_list_dump(name, write, context);
            write(":", 1, context);
            number_list_dump(value, write, context);
            separator = ",";
        }
        write("}", 1, context);
    } else if (json_is_array(data)) {
        write("[", 1, context);
        for (size_t i = 0; i < json_array_size(data); i++) {
            write(",", i > 0, context);
            number_list_dump(json_array_get(data, i), write, context);
        }
        write("]", 1, context);
    } else if (json_is_string(data) && (unsigned char)json_string_value(data)[0] == MARK) {
        dump_list(data, write, context);
    } else {
        json_dump_callback(data, write, context, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));
    }
}
