/* A library that does nothing but start a thread that sleeps: what any agent with a thread costs.
 */
#include <pthread.h>
#include <unistd.h>

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_for_ever, NULL);
}
