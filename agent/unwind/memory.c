#include "unwind/memory.h"

#include <string.h>

#include "os/glibc.h"
#include "os/readable.h"

static bool is_readable(struct memory *memory, uintptr_t address, size_t size)
{
    if (address + size < address)
        return false;
    if (address < memory->readable_start || address >= memory->readable_end + SMALLEST_PAGE)
        memory->readable_start = memory->readable_end = address & -(uintptr_t)SMALLEST_PAGE;
    for (; memory->readable_end < address + size; memory->readable_end += SMALLEST_PAGE)
        if (!page_is_readable(memory->readable_end))
            return false;
    return true;
}

static bool is_in_copy(const struct stack_copy *copy, uintptr_t address, size_t size)
{
    if (copy->size >= size && address - copy->start <= copy->size - size)
        return true;
    if (copy->nearest_miss && address >= copy->start && address < *copy->nearest_miss)
        *copy->nearest_miss = address;
    return false;
}

bool memory_read(struct memory *memory, uintptr_t address, size_t size, uintptr_t *value)
{
    const struct stack_copy *copy = memory->copy;
    if (!(copy ? is_in_copy(copy, address, size) : is_readable(memory, address, size)))
        return false;
    const char *bytes =
        copy ? (const char *)copy->bytes + (address - copy->start) : (char *)address;
    *value = 0;
    if (size == sizeof(*value))
        memcpy(value, bytes, sizeof(*value));
    else
        memcpy(value, bytes, size);
    return true;
}

bool memory_read_code(const struct memory *memory, uintptr_t address, void *code, size_t size)
{
    struct found_object object;
    bool stays = !memory->copy ||
                 (glibc_find_object((void *)address, &object) && address + size <= object.end);
    bool readable = stays && is_readable(&(struct memory){0}, address, size);
    if (readable)
        memcpy(code, (const void *)address, size);
    else if (!stays && memory->copy->read_code)
        readable = memory->copy->read_code(address, code, size);
    if (!readable)
        memset(code, 0, size);
    return readable;
}
