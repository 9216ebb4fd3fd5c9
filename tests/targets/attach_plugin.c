/* A library for attach_counts.c, which allocates from its constructor and when called. */
#include <stdlib.h>

static void *volatile block;

__attribute__((constructor)) static void plugin_constructor(void)
{
    for (int i = 0; i < 7; i++) {
        block = malloc(70);
        free(block);
    }
}

void plugin_work(void)
{
    for (int i = 0; i < 300; i++) {
        block = calloc(3, 10);
        free(block);
    }
}
