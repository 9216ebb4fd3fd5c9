/* As much of an x86-64 instruction as is needed to move it: its length, and what in it is relative.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct x86_instruction {
    unsigned length;        /* 0 if it is invalid */
    unsigned opcode_at;     /* after its prefixes */
    unsigned relative_at;   /* of a distance from its end, or 0 */
    unsigned relative_size; /* 1 or 4 */
    bool is_branch;         /* the distance is that of a jump or a call, and not of an operand */
    bool is_indirect_call;
};

struct x86_instruction x86_decode(const uint8_t *code);

/* The address that the relative part of the instruction at `code` refers to. */
uintptr_t x86_target(const uint8_t *code, struct x86_instruction instruction);
