/* Usage: growth KIBIBYTES...
 * Keeps that much more memory in each phase. */
#include <profctl.h>
#include <stdlib.h>

static void *volatile kept;

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        kept = malloc(1024 * strtoul(argv[i], NULL, 10));
        profctl_dump("round");
    }
    return 0;
}
