/* Repeats one operation that some profiler can take over. Usage: calls OPERATION COUNT */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static void mutex(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void rwlock(void)
{
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(&lock);
    pthread_rwlock_unlock(&lock);
}

static sem_t places;

static void semaphore(void)
{
    sem_wait(&places);
    sem_post(&places);
}

/* Named like a pool that profctl knows. */
__attribute__((noinline)) void *ngx_palloc(void *pool, size_t size)
{
    __asm__ volatile("" : "+r"(size));
    return (char *)pool + size;
}

static void function(void)
{
    ngx_palloc(&places, 1);
}

static void mapping(void)
{
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } operations[] = {{"mutex", mutex},
                      {"rwlock", rwlock},
                      {"semaphore", semaphore},
                      {"function", function},
                      {"mmap", mapping}};
    sem_init(&places, 0, 1);
    for (size_t i = 0; argc == 3 && i < sizeof(operations) / sizeof(*operations); i++) {
        if (strcmp(argv[1], operations[i].name) != 0)
            continue;
        for (long count = strtol(argv[2], NULL, 10); count > 0; count--)
            operations[i].run();
        return 0;
    }
    return 2;
}
