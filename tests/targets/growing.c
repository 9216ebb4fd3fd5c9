/* Grows its heap by 200 MB a second, and keeps the bytes that it holds in the file that it is
 * given. With a second argument it leaves after so many milliseconds, by a system call as Go does.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { BLOCK = 20000, PERIOD_NANOSECONDS = 1000000, BLOCKS_A_PERIOD = 10, PERIODS_MAX = 3000 };

static void *volatile sink;

static void leave_unseen(void)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(3));
#else
    __asm__ volatile("mov x8, %0; mov x0, 3; svc 0" : : "i"(SYS_exit_group) : "x0", "x8");
#endif
}

int main(int count, char **words)
{
    volatile uint64_t *held = mmap(NULL, 8, PROT_WRITE, MAP_SHARED, open(words[1], O_RDWR), 0);
    struct timespec due, now;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (int period = 0; period < (count > 2 ? atoi(words[2]) : PERIODS_MAX); period++) {
        for (int i = 0; i < BLOCKS_A_PERIOD; i++, *held += BLOCK)
            memset(sink = malloc(BLOCK), 1, BLOCK);
        /* It doesn't catch up after it has had to wait for a processor. */
        clock_gettime(CLOCK_MONOTONIC, &now);
        due.tv_nsec += PERIOD_NANOSECONDS;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        if ((now.tv_sec - due.tv_sec) * 1000000000 + now.tv_nsec > due.tv_nsec)
            due = now;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    leave_unseen();
}
