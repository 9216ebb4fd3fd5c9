/* Instructions as text, from binutils' objdump. */
#pragma once

#include "symbol/binary.h"

struct instruction {
    uint64_t address;
    const char *text; /* interned */
};

NAMED_VECTOR(instructions, struct instruction);

/* Returns 0, or -1 with a message. The caller frees the items either way. */
int disassemble(const struct binary *binary, struct code_range range,
                struct instructions *instructions);
