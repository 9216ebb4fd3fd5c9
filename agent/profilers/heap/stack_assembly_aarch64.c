/* There is no generated code here. */
#include "profilers/heap/stack_assembly.h"

struct assembly_space assembly_space(void)
{
    return (struct assembly_space){0};
}

bool assembly_make(struct assembly *assembly, const struct hot_stack *stack, count_unproven *root)
{
    (void)assembly, (void)stack, (void)root;
    return false;
}

void assembly_place_at(struct assembly *assembly, const uint8_t *start)
{
    (void)assembly, (void)start;
}
