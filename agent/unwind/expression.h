/* DWARF expressions, as far as unwind tables may use them. */
#pragma once

#include "unwind/memory.h"
#include "unwind/registers.h"

/* Evaluates a block: a length, then operations. `*value` is on the stack to begin with, and takes
 * the result. False if it needs an unknown register or unreadable memory, or is malformed. */
bool expression_evaluate(const uint8_t *block, const struct registers *registers,
                         struct memory *memory, uintptr_t *value);
