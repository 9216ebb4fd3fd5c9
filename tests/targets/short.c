/* Allocates seven blocks, of the size that its argument gives, and ends. With FLUSH defined it
 * flushes first. */
#include <profctl.h>
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) static void seven_blocks(size_t size)
{
    for (int i = 0; i < 7; i++)
        block = malloc(size);
}

int main(int count, char **arguments)
{
    seven_blocks(count > 1 ? strtoul(arguments[1], NULL, 10) : 100);
#ifdef FLUSH
    profctl_flush();
#endif
    return 0;
}
