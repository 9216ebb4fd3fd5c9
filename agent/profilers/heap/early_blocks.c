#include "profilers/heap/early_blocks.h"

#include "util/compiler.h"

enum { EARLY_BLOCKS_MAX = 1 << 16 };

static struct {
    uintptr_t start, end;
} blocks[EARLY_BLOCKS_MAX] LARGE;
static _Atomic size_t count;
static _Atomic bool has_ended;

void early_blocks_note(const void *block, size_t size)
{
    size_t index = has_ended ? EARLY_BLOCKS_MAX : count++;
    if (index < EARLY_BLOCKS_MAX) {
        blocks[index].start = (uintptr_t)block;
        blocks[index].end = (uintptr_t)block + size;
    }
}

void early_blocks_end(void)
{
    has_ended = true;
}

bool early_blocks_each(void (*visit)(uintptr_t start, uintptr_t end, void *context), void *context)
{
    for (size_t i = 0; i < count && i < EARLY_BLOCKS_MAX; i++)
        visit(blocks[i].start, blocks[i].end, context);
    return count <= EARLY_BLOCKS_MAX;
}
