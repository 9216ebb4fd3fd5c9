#include "base/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { QUIET_MS = 1000, REDRAW_MS = 100, BAR_WIDTH = 20 };

static enum { NOT_BEGUN, ON_TERMINAL, ELSEWHERE } destination;
static int64_t began_ms, next_draw_ms;
static bool drawn;

static int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void draw(const char *what, uint64_t done, uint64_t total, double seconds)
{
    if (total) {
        double share = done < total ? (double)done / (double)total : 1;
        int filled = (int)(share * BAR_WIDTH);
        fprintf(stderr, "\rprofctl: %s [%.*s%*s] %3.0f%%\033[K", what, filled,
                "####################", BAR_WIDTH - filled, "", 100 * share);
    } else {
        fprintf(stderr, "\rprofctl: %s (%.0f s)\033[K", what, seconds);
    }
    drawn = true;
}

void progress_update(const char *what, uint64_t done, uint64_t total)
{
    if (destination == NOT_BEGUN) {
        destination = isatty(STDERR_FILENO) ? ON_TERMINAL : ELSEWHERE;
        began_ms = now_ms();
        next_draw_ms = began_ms + QUIET_MS;
    }
    if (destination != ON_TERMINAL)
        return;
    int64_t now = now_ms();
    if (now < next_draw_ms)
        return;
    next_draw_ms = now + REDRAW_MS;
    draw(what, done, total, (double)(now - began_ms) / 1000);
}

void progress_clear(void)
{
    if (drawn)
        fputs("\r\033[K", stderr);
    drawn = false;
}
