/* A program for every glibc from 2.28 on. It says "ready", then answers each line of its input. */
#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <iconv.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa)) static

extern void weak_close_range(void) __asm__("close_range") __attribute__((weak));
extern void weak_closefrom(void) __asm__("closefrom") __attribute__((weak));
extern void weak_execveat(void) __asm__("execveat") __attribute__((weak));

KEPT void *use(void *block)
{
    return block;
}

KEPT void allocate(void)
{
    for (int i = 0; i < 1000; i++)
        free(use(malloc(24)));
}

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEPT void spin(void)
{
    for (double end = thread_seconds() + 0.25; thread_seconds() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void *work(void *unused)
{
    allocate();
    spin();
    return unused;
}

static void work_in_two_threads(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) != 0)
        abort();
    work(NULL);
    pthread_join(thread, NULL);
}

/* Both load libraries, and unload them with no call of dlclose. */
static void *unload_unseen(void *unloadable)
{
    static const char *const encodings[] = {"KOI8-R", "EUC-JP", "CP1251", "ISO-8859-2", "BIG5"};
    for (int i = 0; i < 1500; i++) {
        if (dlopen(unloadable, RTLD_NOW))
            abort();
        iconv_t converter = iconv_open("UTF-8", encodings[i % 5]);
        if (converter != (iconv_t)-1) // NOLINT(performance-no-int-to-ptr)
            iconv_close(converter);
    }
    return NULL;
}

static void work_beside_unloading(char *unloadable)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, unload_unseen, unloadable) != 0)
        abort();
    work(NULL);
    pthread_join(thread, NULL);
}

static int count_open_descriptors(void)
{
    struct stat file;
    int count = 0;
    for (int fd = 0; fd < 4096; fd++)
        count += fstat(fd, &file) == 0;
    return count;
}

static void answer(char *line)
{
    enum { CLOSE_RANGE = 436 };
    char *argument = strchr(line, ' ');
    if (argument)
        *argument++ = '\0';
    if (strcmp(line, "version") == 0) {
        puts(gnu_get_libc_version());
    } else if (strcmp(line, "error") == 0) {
        puts(dlerror() ? "pending" : "none");
    } else if (strcmp(line, "has") == 0 && argument) {
        printf("%d\n", dlsym(RTLD_DEFAULT, argument) != NULL);
    } else if (strcmp(line, "weak") == 0) {
        printf("%d %d %d\n", !!weak_close_range, !!weak_closefrom, !!weak_execveat);
    } else if (strcmp(line, "descriptors") == 0) {
        printf("%d\n", count_open_descriptors());
    } else if (strcmp(line, "close") == 0) {
        int fd = dup(0);
        long result = syscall(CLOSE_RANGE, 3, ~0U, 0);
        printf("%ld %d\n", result, fcntl(fd, F_GETFD));
    } else if (strcmp(line, "unload") == 0 && argument) {
        work_beside_unloading(argument);
        puts("done");
    } else {
        work_in_two_threads();
        puts("done");
    }
}

int main(void)
{
    setlinebuf(stdout);
    puts("ready");
    for (char line[4096]; fgets(line, sizeof(line), stdin);) {
        line[strcspn(line, "\n")] = '\0';
        answer(line);
    }
    return 0;
}
