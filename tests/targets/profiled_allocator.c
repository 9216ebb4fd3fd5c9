/* A program with an allocator compiled in under a name of its own, as Rust's mimalloc crate is. */
#include <stddef.h>

__attribute__((noinline)) void *mi_malloc(size_t size)
{
    static char pool[64];
    return size <= sizeof(pool) ? pool : NULL;
}

int main(void)
{
    for (volatile int i = 0; i < 10000000; i++)
        mi_malloc(i % 64);
    return mi_malloc(8) == NULL;
}
