#include "target/pruner.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/message.h"
#include "recording/retention.h"
#include "target/process.h"

/* It rests for so many times as long as it worked, and looks at least this often. */
enum { REST_FACTOR = 50, SETTLE_MICROSECONDS = 20000, LOOK_MILLISECONDS = 1000 };

/* Whoever reads from a pipe that the client had must see it close. */
static void leave_the_client(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    prctl(PR_SET_NAME, "profctl-keep");
    int null = open("/dev/null", O_RDWR);
    DIR *descriptors = opendir("/proc/self/fd");
    for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != null && fd != dirfd(descriptors))
            close(fd);
    }
    if (descriptors)
        closedir(descriptors);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

/* Each part is renamed into place. Without inotify, the timeout does. */
static void await_new_part(int watch)
{
    char events[4096];
    poll(&(struct pollfd){.fd = watch, .events = POLLIN}, 1, LOOK_MILLISECONDS);
    usleep(SETTLE_MICROSECONDS);
    while (read(watch, events, sizeof(events)) > 0)
        continue;
}

static void prune_until_the_end(const char *folder, pid_t program)
{
    int watch = inotify_init1(IN_NONBLOCK);
    inotify_add_watch(watch, folder, IN_MOVED_TO);
    for (bool is_running = true; is_running;) {
        await_new_part(watch);
        bool is_gone = process_gone(program);
        clock_t before = clock();
        is_running = retention_prune(folder, false) || !is_gone;
        double rest = (double)(clock() - before) / CLOCKS_PER_SEC * REST_FACTOR;
        if (is_running)
            poll(NULL, 0, (int)(rest * 1000));
    }
    retention_prune(folder, true);
}

void pruner_start(const char *folder, pid_t program)
{
    AUTO_FREE char *path = realpath(folder, NULL);
    fflush(NULL);
    pid_t middle = path ? fork() : -1;
    if (middle == 0) {
        pid_t pruner = fork();
        if (pruner == 0) {
            leave_the_client();
            prune_until_the_end(path, program);
        }
        _exit(pruner < 0);
    }
    int status = 1;
    if (middle < 0 || waitpid(middle, &status, 0) < 0 || status != 0)
        warning("cannot start the process that deletes old phases; they stay on disk");
}
