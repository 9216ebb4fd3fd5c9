/* Allocates in a loop, and reports its longest pauses when asked. */
#include <stdlib.h>
#include <sys/prctl.h>

#include "longest_gap.h"

static void *volatile block;

static void allocate(void)
{
    for (int i = 0; i < 1000; i++) {
        block = malloc(64);
        free(block);
    }
}

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    report_longest_gaps(allocate, 0);
}
