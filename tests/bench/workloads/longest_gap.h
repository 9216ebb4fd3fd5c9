/* The main loop of a program whose pauses are measured. */
#pragma once

#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Works, waits this long for input and reads the clock, until the input ends. For each byte of it,
 * prints the longest time in nanoseconds that passed between two readings since the last one. */
static void report_longest_gaps(void (*work)(void), int milliseconds)
{
    for (long last = now(), longest = 0;;) {
        work();
        int asked = poll(&(struct pollfd){.events = POLLIN}, 1, milliseconds);
        long time = now();
        longest = time - last > longest ? time - last : longest;
        last = time;
        if (asked == 1) {
            if (read(0, &(char){0}, 1) != 1)
                return;
            dprintf(1, "%ld\n", longest);
            longest = 0;
        }
    }
}
