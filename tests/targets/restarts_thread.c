/* With -DLIBRARY, a library that starts a thread in each child of a fork, from a handler that comes
 * before the agent's. Otherwise a program that forks, and waits for that thread in each child. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void join_worker(void);

#ifdef LIBRARY
static pthread_t worker;

static void *work(void *unused)
{
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(10);
        free(block);
    }
    return unused;
}

static void restart_worker(void)
{
    pthread_create(&worker, NULL, work, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, restart_worker);
}

void join_worker(void)
{
    pthread_join(worker, NULL);
}
#else
int main(void)
{
    int status = 0;
    for (int i = 0; i < 20 && status == 0; i++) {
        if (fork() == 0) {
            join_worker();
            return 0;
        }
        wait(&status);
    }
    return status != 0;
}
#endif
