/* Protocol Buffers' wire format, read in place. Unpacking a whole message first would cost a heap
 * dump several times its size in memory, and could not stop before the samples. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "pprof_fields.h"

struct wire {
    const unsigned char *at, *end;
    bool broken;
};

struct field {
    uint64_t number;
    int type;
    uint64_t value;    /* of a varint */
    struct wire bytes; /* of a length-delimited field; for a varint, its own bytes */
};

static inline bool wire_varint(struct wire *wire, uint64_t *value)
{
    *value = 0;
    if (wire->at == wire->end)
        return false;
    if (*wire->at < 0x80) {
        *value = *wire->at++;
        return true;
    }
    for (int shift = 0; shift < 64 && wire->at < wire->end; shift += 7) {
        unsigned char byte = *wire->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    wire->broken = true;
    return false;
}

/* Returns false at the end, and then also sets `broken` if the message is malformed. Reading
 * varints from field.bytes gives the items of a repeated field, whether it is packed or not. */
__attribute__((always_inline)) static inline bool wire_field(struct wire *wire, struct field *field)
{
    uint64_t tag, length = 0;
    if (!wire_varint(wire, &tag))
        return false;
    *field = (struct field){.number = tag >> 3, .type = (int)(tag & 7), .bytes.at = wire->at};
    bool valid = true;
    if (field->type == WIRE_VARINT) {
        valid = wire_varint(wire, &field->value);
    } else if (field->type == WIRE_BYTES) {
        valid = wire_varint(wire, &length);
        field->bytes.at = wire->at;
    } else {
        valid = field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32;
        length = field->type == WIRE_FIXED64 ? 8 : 4;
    }
    if (!valid || field->number == 0 || length > (uint64_t)(wire->end - wire->at)) {
        wire->broken = true;
        return false;
    }
    wire->at += length;
    field->bytes.end = wire->at;
    return true;
}

enum { WIRE_NUMBERS = 8 };

/* The varint fields of a small message, by field number; 0 for those that it lacks. */
static inline bool wire_numbers(struct wire wire, uint64_t numbers[WIRE_NUMBERS])
{
    memset(numbers, 0, WIRE_NUMBERS * sizeof(*numbers));
    for (struct field field; wire_field(&wire, &field);)
        if (field.number < WIRE_NUMBERS)
            numbers[field.number] = field.value;
    return !wire.broken;
}
