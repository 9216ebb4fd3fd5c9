/* Allocates from 131,072 stacks, each 30 frames deep or so, and then goes on allocating while it
 * watches the clock. Each line of input makes it print its longest wait since the last, in ms. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noinline, noipa)) static

enum { FORKS = 17, TRUNK = 10 };

KEPT void *use(void *block)
{
    return block;
}

KEPT void branch(int depth)
{
    if (depth == 0) {
        free(use(malloc(32)));
        return;
    }
    branch(depth - 1);
    if (depth <= FORKS)
        branch(depth - 1);
    use(NULL);
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double longest_wait_until_input(void)
{
    double longest = 0, last = milliseconds();
    while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 0) {
        branch(6);
        double now = milliseconds();
        longest = now - last > longest ? now - last : longest;
        last = now;
    }
    return longest;
}

int main(void)
{
    double longest = 0;
    branch(FORKS + TRUNK);
    do {
        printf("%.3f\n", longest);
        fflush(stdout);
        longest = longest_wait_until_input();
    } while (getchar() != EOF);
    return 0;
}
