/* Holds known blocks in a parent and a child. The parent burns CPU time in one function until a
 * line of input comes, and then in another. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile block;

static inline __attribute__((always_inline)) void burn_until_input(void)
{
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    getchar();
}

__attribute__((noinline)) static void hold_blocks(int count)
{
    for (int i = 0; i < count; i++) {
        block = malloc(1000);
        block = malloc(24);
        free(block);
    }
}

__attribute__((noinline)) static void burn_early(void)
{
    burn_until_input();
}

__attribute__((noinline)) static void burn_late(void)
{
    puts("late");
    fflush(stdout);
    burn_until_input();
}

int main(void)
{
    if (fork() == 0) {
        hold_blocks(50);
        puts("ready");
        fflush(stdout);
        poll(&(struct pollfd){0}, 1, -1);
        return 0;
    }
    hold_blocks(100);
    burn_early();
    burn_late();
    return 0;
}
