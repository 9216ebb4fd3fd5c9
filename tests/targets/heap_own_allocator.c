/* An allocator whose calloc and realloc call its malloc and free. As a library it sits behind the
 * agent; with -DWITH_MAIN it is compiled into a program. */
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { HEADER = 16, ARENA_SIZE = 1 << 28 };

static _Alignas(HEADER) char arena[ARENA_SIZE];
static _Atomic size_t used;

void *malloc(size_t size)
{
    size_t start = size < ARENA_SIZE ? atomic_fetch_add(&used, (size + 31) & ~15UL) : ARENA_SIZE;
    if (start >= ARENA_SIZE || size + HEADER > ARENA_SIZE - start)
        return errno = ENOMEM, NULL;
    memcpy(arena + start, &size, sizeof(size));
    return arena + start + HEADER;
}

/* It takes blocks from glibc's memalign too, and keeps them like its own. */
void free(void *block)
{
    (void)block;
}

void *calloc(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : malloc(bytes);
}

void *realloc(void *old, size_t size)
{
    size_t old_size = 0;
    void *block = malloc(size);
    if (block && old) {
        memcpy(&old_size, (char *)old - HEADER, sizeof(old_size));
        memcpy(block, old, old_size < size ? old_size : size);
        free(old);
    }
    return block;
}

#ifdef WITH_MAIN
int main(void)
{
    char byte;
    return write(1, "\n", 1) != 1 || read(0, &byte, 1) < 0;
}
#endif
