/* A pool and a request handler, and functions that can't be patched. For each line of input it
 * handles 1,000 requests, beside a thread that never stops. It fails if a patch has clobbered a
 * register. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static char arena[1 << 16];
static _Thread_local size_t used;
static void *volatile block;

/* Its callers know which registers it leaves alone. */
__attribute__((noinline, noclone)) static void *arena_take(char *from, size_t size)
{
    used = (used + size) % (sizeof(arena) / 2);
    return from + used;
}

__asm__(".text\n"
        ".type too_short, @function\n"
        "too_short: ret\n"
        ".size too_short, . - too_short\n"
        ".type loops_at_once, @function\n"
        "loops_at_once: nop\n"
        "1: dec %rdi; jnz 1b; ret\n"
        ".size loops_at_once, . - loops_at_once\n");

__attribute__((noipa)) static double handle_request(size_t number, double weight)
{
    size_t sum = number * 3;
    block = arena_take(arena, 24);
    block = arena_take(arena, 100 + number % 2);
    return weight * 2 + (double)sum;
}

static void *keep_busy(void *unused)
{
    for (;;)
        block = arena_take(arena, 8);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char line;
    if (argc > 1)
        pthread_create(&thread, NULL, keep_busy, argv);
    while (write(1, "\n", 1) == 1 && read(0, &line, 1) == 1)
        for (size_t i = 0; i < 1000; i++)
            if (handle_request(i, 0.5) != (double)(1 + 3 * i))
                return 1;
    return 0;
}
