/* Allocates and reads the clock in a loop. For each byte of input, it prints the longest time in
 * nanoseconds that passed between two readings since the last one. It ends with its input. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static void *volatile block;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (long last = now(), longest = 0;;) {
        for (int i = 0; i < 1000; i++) {
            block = malloc(64);
            free(block);
        }
        int asked = poll(&(struct pollfd){.events = POLLIN}, 1, 0);
        long time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
        if (asked == 1) {
            if (read(0, &(char){0}, 1) != 1)
                return 0;
            dprintf(1, "%ld\n", longest);
            longest = 0;
        }
    }
}
