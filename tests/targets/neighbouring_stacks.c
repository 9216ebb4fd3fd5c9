/* Exits with 32 MiB resident in the stacks of 16 threads, and 12 MiB in blocks between them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MIB = 1 << 20, THREADS = 16 };

static pthread_barrier_t touched;

static void touch(void *memory, size_t size)
{
    memset(memory, 1, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static void *hold_stack(void *unused)
{
    char stack[2 * MIB];
    touch(stack, sizeof(stack));
    pthread_barrier_wait(&touched);
    pause();
    return unused;
}

int main(void)
{
    static void *blocks[THREADS];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 3 * MIB);
    pthread_barrier_init(&touched, NULL, 2);
    for (int i = 0; i < THREADS; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &attributes, hold_stack, NULL) != 0)
            return 1;
        pthread_barrier_wait(&touched);
        if (i % 4 == 3)
            touch(blocks[i] = malloc(3 * MIB), 3 * MIB);
    }
    return 0;
}
