/* Uses every call of profctl.h, and prints what each returned. It is C89 and C++ at once. With an
 * argument, it first waits for a line of input. */
#include <profctl.h>

#include <stdio.h>
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void warm_up(void)
{
    block = malloc(1);
}

static __attribute__((noinline)) void load(void)
{
    int i;
    for (i = 0; i < 25; i++)
        block = malloc(40);
}

static __attribute__((noinline)) int carve(void)
{
    char *pool = (char *)malloc(1000);
    int i, result = 0;
    block = pool;
    for (i = 0; i < 10; i++)
        result |= profctl_pool_alloc(pool + 100 * i, 100);
    for (i = 0; i < 4; i++)
        result |= profctl_pool_free(pool + 100 * i);
    return result;
}

int main(int argc, char **argv)
{
    int results[12], count = 0, i;
    (void)argv;
    if (argc > 1 && (puts("ready") < 0 || fflush(stdout) != 0 || getchar() == EOF))
        return 1;
    errno = EDOM;
    results[count++] = profctl_status();
    results[count++] = profctl_stop("heap");
    results[count++] = profctl_start("callgrind");
    results[count++] = profctl_start("nonsense");
    results[count++] = profctl_start("heap");
    results[count++] = profctl_start("heap");
    warm_up();
    results[count++] = profctl_zero();
    load();
    results[count++] = profctl_mark("half way");
    results[count++] = carve();
    results[count++] = profctl_flush();
    results[count++] = profctl_dump("load 100% done\n=caf\303\251");
    results[count++] = profctl_stop(NULL);
    if (errno != EDOM)
        return 1;
    for (i = 0; i < count; i++)
        printf("%d\n", -results[i]);
    return 0;
}
