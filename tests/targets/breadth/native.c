/* Threads, coroutines on small stacks, a signal and a fork. It is built with each sanitizer. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 3, BLOCKS = 1000, BLOCK_BYTES = 8192, STACK_BYTES = 2048 };

static volatile sig_atomic_t signals;
static ucontext_t scheduler, coroutine;

static __attribute__((noinline)) unsigned churn(unsigned sum)
{
    for (int block = 0; block < BLOCKS; block++) {
        volatile unsigned char *bytes = malloc(BLOCK_BYTES);
        memset((void *)bytes, block, BLOCK_BYTES);
        for (int i = 0; i < BLOCK_BYTES; i += 4)
            sum = sum * 31 + bytes[i];
        for (int i = 0; i < 4 * BLOCK_BYTES; i++)
            sum = sum * 31 + (sum >> 7);
        free((void *)bytes);
    }
    return sum;
}

static void *work(void *sum)
{
    *(unsigned *)sum = churn(*(unsigned *)sum);
    return NULL;
}

static void count_signal(int number)
{
    signals += number == SIGUSR1;
}

static unsigned coroutine_sum;

static void run_coroutine(void)
{
    coroutine_sum = churn(7);
}

static void work_in_coroutine(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, run_coroutine, 0);
    swapcontext(&scheduler, &coroutine);
    free(coroutine.uc_stack.ss_sp);
    printf("coroutine %u\n", coroutine_sum);
}

int main(int count, char **words)
{
    pthread_t threads[THREADS];
    unsigned sums[THREADS];
    int status;
    if (fork() == 0)
        exit(churn(1) % 100);
    wait(&status);
    signal(SIGUSR1, count_signal);
    for (int i = 0; i < THREADS; i++) {
        sums[i] = i;
        pthread_create(&threads[i], NULL, work, &sums[i]);
    }
    raise(SIGUSR1);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("child %d, signals %d, sums %u %u %u\n", status, signals, sums[0], sums[1], sums[2]);
    fflush(stdout);
    if (count > 1 && strcmp(words[1], "coroutine") == 0)
        work_in_coroutine();
    if (count > 1 && strcmp(words[1], "abort") == 0)
        abort();
    return 0;
}
