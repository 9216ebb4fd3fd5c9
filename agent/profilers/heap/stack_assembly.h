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
    uint8_t *jump;    /* the distance of the jump that is to lead here; NULL for a place */
    int32_t distance; /* what belongs there */
    uint8_t bytes[(ASSEMBLY_TESTS_MAX + 1) * ASSEMBLY_TEST_BYTES_MAX];
};

/* Makes the part of a stack's code that the code from `root` on lacks. Returns false if that is
 * nothing, or would come after too many other stacks. */
bool assembly_make(struct assembly *assembly, const struct hot_stack *stack, count_unproven *root);

/* Fills in the distances. */
void assembly_place_at(struct assembly *assembly, const uint8_t *start);
