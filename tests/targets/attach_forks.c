/* Forks without a pause until its input ends. Each child takes the loader's lock. Exits with 1 if a
 * child hangs. */
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int stop_at_once(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    return 1;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (struct pollfd input = {.events = POLLIN}; poll(&input, 1, 1) <= 0;) {
        if (fork() == 0) {
            alarm(20);
            _exit(!dl_iterate_phdr(stop_at_once, NULL));
        }
        int status;
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    return 0;
}
