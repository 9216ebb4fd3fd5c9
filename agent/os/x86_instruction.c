#include "os/x86_instruction.h"

#include <string.h>

/* What follows each opcode, from the opcode maps of Intel's manual:
 *   . nothing     m an operand     b, w, e 1, 2 or 3 bytes     z 2 or 4     v 2, 4 or 8     a an
 * address B, Z an operand and b or z     f, F the same for "test" alone     j, J a distance of 1 or
 * 4 bytes p the opcode is a prefix     x it is invalid, or an escape */
static const char one_byte[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzpxmmmmbzpx"
                               "mmmmbzpxmmmmbzpx"
                               "pppppppppppppppp"
                               "................"
                               "xxxmppppzZbB...."
                               "jjjjjjjjjjjjjjjj"
                               "BZxBmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbvvvvvvvv"
                               "BBw.xxBZe.w..bx."
                               "mmmmxxx.mmmmmmmm"
                               "jjjjbbbbJJxj...."
                               "p.pp..fF......mm";
static const char two_bytes[] = "mmmmx.....x.xm.B"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmxxxxmmmmmmmm"
                                "......x.xxxxxxxx"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "BBBBmmm.mmmmmmmm"
                                "JJJJJJJJJJJJJJJJ"
                                "mmmmmmmmmmmmmmmm"
                                "...mBmxx...mBmmm"
                                "mmmmmmmmmmBmmmmm"
                                "mmBmBBBm........"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm"
                                "mmmmmmmmmmmmmmmm";

enum { LENGTH_MAX = 15, ESCAPE = 0x0f, VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, REX_W = 0x48 };

/* Moves past the opcode, and returns its letter. */
static char read_opcode(const uint8_t **at)
{
    uint8_t first = *(*at)++;
    unsigned map = 1;
    if (first == VEX2 || first == VEX3 || first == EVEX) {
        map = first == VEX2 ? 1 : **at & 7;
        *at += first == VEX2 ? 1 : first == VEX3 ? 2 : 3;
    } else if (first != ESCAPE) {
        return one_byte[first];
    } else if (**at == 0x38 || **at == 0x3a) {
        map = *(*at)++ == 0x38 ? 2 : 3;
    }
    uint8_t opcode = *(*at)++;
    return (char)(map == 1 ? two_bytes[opcode] : map == 3 ? 'B' : 'm');
}

static const uint8_t *skip_operand(const uint8_t *at, const uint8_t *code,
                                   struct x86_instruction *found)
{
    unsigned mode = *at >> 6, base = *at & 7;
    at++;
    if (mode == 0 && base == 5) {
        found->relative_at = at - code;
        found->relative_size = 4;
    } else if (mode != 3 && base == 4) {
        base = *at++ & 7;
    }
    return at + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static unsigned immediate_size(char letter, bool is_short, bool is_wide)
{
    unsigned usual = is_short && !is_wide ? 2 : 4;
    switch (letter) {
    // clang-format off
    case 'b': case 'B': case 'f': case 'j': return 1;
    case 'w': return 2;
    case 'e': return 3;
    case 'J': return 4;
    case 'a': return 8;
    case 'z': case 'Z': case 'F': return usual;
    case 'v': return is_wide ? 8 : usual;
    default: return 0;
        // clang-format on
    }
}

struct x86_instruction x86_decode(const uint8_t *code)
{
    const uint8_t *at = code;
    bool is_short = false, is_wide = false;
    for (; one_byte[*at] == 'p' && at < code + LENGTH_MAX; at++) {
        is_short |= *at == 0x66;
        is_wide = (*at & 0xf8) == REX_W;
    }
    struct x86_instruction found = {.opcode_at = at - code};
    char letter = read_opcode(&at);
    if (letter == 'x' || letter == 'p')
        return found;
    if (code[found.opcode_at] == 0xc7 && *at == 0xf8) { /* xbegin */
        letter = 'J';
        at++;
    } else if (strchr("mBZfF", letter)) {
        unsigned operation = *at >> 3 & 7;
        found.is_indirect_call = code[found.opcode_at] == 0xff && operation == 2;
        if ((letter == 'f' || letter == 'F') && operation > 1)
            letter = 'm';
        at = skip_operand(at, code, &found);
    }
    unsigned size = immediate_size(letter, is_short, is_wide);
    found.is_branch = letter == 'j' || letter == 'J';
    if (found.is_branch) {
        found.relative_at = at - code;
        found.relative_size = size;
    }
    found.length = at + size - code;
    return found;
}

uintptr_t x86_target(const uint8_t *code, struct x86_instruction instruction)
{
    int32_t distance = (int32_t)(int8_t)code[instruction.relative_at];
    if (instruction.relative_size == sizeof(distance))
        memcpy(&distance, code + instruction.relative_at, sizeof(distance));
    return (uintptr_t)code + instruction.length + distance;
}
