/* An allocator that builds each function on another, and puts a header before its blocks. It never
 * reuses memory and takes no lock, so a signal handler may jump out of it. */
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HEADER = 16 };

void *memalign(size_t alignment, size_t size)
{
    static _Atomic uintptr_t next;
    if (!next)
        next = (uintptr_t)mmap(NULL, (size_t)1 << 36, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t room = size + alignment + HEADER;
    if (size >> 32) {
        errno = ENOMEM;
        return NULL;
    }
    size_t *block = (size_t *)(((next += room) - size) & -alignment);
    block[-1] = size;
    return block;
}

void *malloc(size_t size)
{
    size_t *block = memalign(HEADER, size >> 32 ? size : size + HEADER);
    if (!block)
        return NULL;
    block[1] = size;
    return block + 2;
}

void free(void *block)
{
    (void)block;
}

void *calloc(size_t count, size_t size)
{
    return count >> 32 || size >> 32 ? NULL : malloc(count * size);
}

void *realloc(void *old, size_t size)
{
    size_t old_size = old ? ((size_t *)old)[-1] : 0;
    void *block = malloc(size);
    if (block && old) {
        memcpy(block, old, old_size < size ? old_size : size);
        free(old);
    }
    return block;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}
