#include "target/background.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/intern.h"
#include "target/connection.h"
#include "target/folder.h"
#include "target/process.h"

enum {
    POLL_MICROSECONDS = 4000,
    QUIET_POLLS = 3,
    SETTLE_SECONDS = 15,
    ASLEEP_SECONDS = 3,
    OUTPUT_TAIL = 1024
};

int background_detach(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" FOLDER_OUTPUT, folder);
    int output = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0644);
    int input = output < 0 ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (input < 0)
        return fail("cannot open %s: %s", output < 0 ? path : "/dev/null", strerror(errno));
    setsid();
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    return 0;
}

/* The launched process, and what has become of it. */
struct watch {
    pid_t pid;
    bool ended;
    int wait_status;
    agent_list tree;
};

static void watch_free(struct watch *watch)
{
    agents_free(&watch->tree);
}

/* Returns whether the client has any descendant left. */
static bool look(struct watch *watch)
{
    usleep(POLL_MICROSECONDS);
    int status;
    pid_t reaped;
    while ((reaped = waitpid(-1, &status, WNOHANG)) > 0) {
        if (reaped == watch->pid) {
            watch->ended = true;
            watch->wait_status = status;
        }
    }
    pid_t client = getpid();
    CLEANUP(agents_free) agent_list all = agents_find();
    agents_free(&watch->tree);
    watch->tree = agents_below(&all, &client, 1);
    return reaped == 0;
}

/* A program that sleeps has got past the loader, so an agent that it still lacks won't come. */
static void await_agent(struct watch *watch)
{
    double start = link_now(), last_busy = start;
    while (look(watch) && watch->tree.count == 0 && link_now() - start < LINK_TIMEOUT_SECONDS &&
           link_now() - last_busy < ASLEEP_SECONDS)
        if (process_busy(watch->pid))
            last_busy = link_now();
}

/* The agent answers before main() begins, and the script's next line will connect to the server.
 * So wait until the program first sleeps, unless it goes on computing for longer than servers take
 * to start. This also catches one that fails at once, or turns into a daemon. */
static void let_settle(struct watch *watch, double cpu_seconds)
{
    double deadline = link_now() + SETTLE_SECONDS, used = 0;
    for (int quiet = 0; quiet < QUIET_POLLS && used < cpu_seconds && link_now() < deadline;) {
        if (!look(watch))
            return;
        bool busy = process_busy(watch->pid);
        double now_used = 0;
        for (size_t i = 0; i < watch->tree.count; i++) {
            struct process process;
            busy = busy || process_busy(watch->tree.items[i].pid);
            if (process_read(watch->tree.items[i].pid, &process))
                now_used += process.cpu_seconds;
        }
        used = now_used;
        quiet = busy || watch->tree.count == 0 ? 0 : quiet + 1;
    }
}

static void show_output(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" FOLDER_OUTPUT, folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    bool torn = fseek(file, -OUTPUT_TAIL, SEEK_END) == 0;
    for (char line[OUTPUT_TAIL + 1]; fgets(line, sizeof(line), file); torn = false) {
        line[strcspn(line, "\r\n")] = '\0';
        const char *shown = intern_printable(line);
        if (!torn)
            fprintf(stderr, "  %s\n", shown);
    }
    fclose(file);
}

static int report_no_agent(const struct watch *watch, const char *name, const char *folder)
{
    int status = watch->wait_status;
    if (watch->ended && status == 0) {
        warning("%s has ended already; its recording is in %s", name, folder);
        printf("%d\n", watch->pid);
        return EXIT_SUCCESS;
    }
    if (!watch->ended)
        fail("%s (%d) is running, but no agent answers in it", name, watch->pid);
    else if (WIFSIGNALED(status))
        fail("%s ended at once: %s", name, strsignal(WTERMSIG(status)));
    else
        fail("%s ended at once, with status %d", name, WEXITSTATUS(status));
    show_output(folder);
    return EXIT_FAILURE;
}

/* Warns of each profiler that was asked for and can't run. Returns whether any can. */
static bool check_profilers(const struct launch *launch, const struct reply *status)
{
    const struct {
        const char *name;
        bool wanted;
    } profilers[] = {
        {"heap", launch->heap}, {"cpu", launch->cpu}, {"callgrind", launch->callgrind}};
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(profilers); i++) {
        json_t *state =
            json_object_get(json_object_get(status->json, "profilers"), profilers[i].name);
        const char *why = intern_printable(json_string_value(json_object_get(state, "why")));
        bool fine = !why[0] ||
                    json_is_true(json_object_get(state, launch->paused ? "available" : "running"));
        if (profilers[i].wanted && !fine)
            warning("%s: %s", profilers[i].name, why);
        any = any || (profilers[i].wanted && fine);
    }
    return any;
}

int background_await(const struct launch *launch, pid_t pid, const char *folder)
{
    CLEANUP(watch_free) struct watch watch = {.pid = pid};
    await_agent(&watch);
    if (watch.tree.count)
        let_settle(&watch, launch->callgrind ? 5 : 0.2);
    if (watch.tree.count == 0)
        return report_no_agent(&watch, launch->program[0], folder);

    const struct agent *launched = agents_get(&watch.tree, pid);
    const struct agent *root = launched ? launched : &watch.tree.items[0];
    printf("%d\n", root->pid);
    CLEANUP(reply_free) struct reply status;
    link_ask_all(root, 1, "status", LINK_TIMEOUT_SECONDS, &status);
    if (status.error && !status.gone) {
        link_report(root, &status);
        return EXIT_FAILURE;
    }
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "profctl: recording to %s; the program's output goes to %s there\n", folder,
                FOLDER_OUTPUT);
    return check_profilers(launch, &status) ? EXIT_SUCCESS : EXIT_FAILURE;
}
