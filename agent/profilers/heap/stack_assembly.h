/* The instructions of stack_code.h. Each architecture has a file for this. */
#pragma once

#include "profilers/heap/stack_code.h"

enum { ASSEMBLY_TESTS_MAX = CHECKS_MAX + 3, ASSEMBLY_TEST_BYTES_MAX = 20 };

/* Whole pages inside the agent, with unwind rules. There may be none. */
struct assembly_space {
    uint8_t *start;
    size_t size;
};

struct assembly_space assembly_space(void);

struct assembly {
    const struct hot_stack *stack;
    size_t size;
    uint8_t *jump;    /* the operand of the older jump that is to lead here; NULL if a place is */
    int32_t distance; /* the new value of that operand */
    uint8_t bytes[(ASSEMBLY_TESTS_MAX + 1) * ASSEMBLY_TEST_BYTES_MAX];
};

/* Follows the code at `root` for as long as its tests are the stack's, and assembles the rest.
 * Returns false if the stack is there already, or too many failing tests would come before it. */
bool assembly_make(struct assembly *assembly, const struct hot_stack *stack, count_unproven *root);

/* Fills in the distances of the jumps, for code that will be copied to `start`. */
void assembly_place_at(struct assembly *assembly, const uint8_t *start);
