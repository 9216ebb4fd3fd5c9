/* An OpenMP loop, each round of which allocates. */
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 4000, BLOCK_BYTES = 8192 };

int main(void)
{
    unsigned total = 0;
#pragma omp parallel for num_threads(4) schedule(dynamic) reduction(+ : total)
    for (int round = 0; round < ROUNDS; round++) {
        volatile unsigned char *bytes = calloc(BLOCK_BYTES, 1);
        unsigned sum = round;
        for (int i = 0; i < 4 * BLOCK_BYTES; i++)
            sum = sum * 31 + bytes[i % BLOCK_BYTES];
        total += sum;
        free((void *)bytes);
    }
    printf("%u\n", total);
    return 0;
}
