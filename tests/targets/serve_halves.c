/* For each line of input, spends 0.3 s of CPU time in one function and then as much in another. */
#include <stdio.h>
#include <time.h>

static inline __attribute__((always_inline)) void burn(int step)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;)
        for (volatile int i = 0; i < 300000; i += step)
            continue;
}

__attribute__((noinline)) static void first_half(void)
{
    burn(1);
}

__attribute__((noinline)) static void second_half(void)
{
    burn(2);
}

int main(void)
{
    while (puts("ready") != EOF && fflush(stdout) == 0 && getchar() != EOF) {
        first_half();
        second_half();
    }
    return 0;
}
