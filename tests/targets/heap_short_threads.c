/* Thousands of threads that allocate to their very end, a few at a time. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline, noipa)) static

static pthread_key_t key;

KEPT void *use(void *block)
{
    return block;
}

KEPT void last_words(void *block)
{
    free(block);
    free(use(malloc(10)));
}

KEPT void *short_life(void *unused)
{
    pthread_setspecific(key, use(malloc(20)));
    return unused;
}

int main(void)
{
    pthread_t threads[4];
    pthread_key_create(&key, last_words);
    for (int round = 0; round < 1000; round++) {
        for (int i = 0; i < 4; i++)
            if (pthread_create(&threads[i], NULL, short_life, NULL) != 0)
                return 1;
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
    return 0;
}
