#include "target/background.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/intern.h"
#include "target/connection.h"
#include "target/process.h"
#include "target/recording_dir.h"

enum {
    POLL_MICROSECONDS = 4000,
    QUIET_POLLS = 3,
    SETTLE_SECONDS = 15,
    ASLEEP_SECONDS = 3,
    OUTPUT_TAIL = 1024
};

int background_detach(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_OUTPUT, folder);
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
struct launched {
    pid_t pid;
    bool ended;
    int wait_status;
    agent_list tree;
};

static void launched_free(struct launched *launched)
{
    agents_free(&launched->tree);
}

/* Returns whether the client has any descendant left. */
static bool poll_tree(struct launched *launched)
{
    usleep(POLL_MICROSECONDS);
    int status;
    pid_t reaped;
    while ((reaped = waitpid(-1, &status, WNOHANG)) > 0) {
        if (reaped == launched->pid) {
            launched->ended = true;
            launched->wait_status = status;
        }
    }
    pid_t client = getpid();
    CLEANUP(agents_free) agent_list all = agents_find();
    agents_free(&launched->tree);
    launched->tree = agents_below(&all, &client, 1);
    return reaped == 0;
}

/* Gives up on a program that sleeps without an agent: the loader has finished by then. */
static void await_agent(struct launched *launched)
{
    double start = monotonic_seconds(), last_busy = start;
    while (poll_tree(launched) && launched->tree.count == 0 &&
           monotonic_seconds() - start < REPLY_SECONDS &&
           monotonic_seconds() - last_busy < ASLEEP_SECONDS)
        if (process_busy(launched->pid))
            last_busy = monotonic_seconds();
}

/* The agent answers before main() begins, and the script's next line will connect to the server.
 * So wait until the program first sleeps, unless it goes on computing for longer than servers take
 * to start. This also catches one that fails at once, or turns into a daemon. */
static void await_first_sleep(struct launched *launched, double cpu_seconds)
{
    double deadline = monotonic_seconds() + SETTLE_SECONDS, used = 0;
    for (int quiet = 0;
         quiet < QUIET_POLLS && used < cpu_seconds && monotonic_seconds() < deadline;) {
        if (!poll_tree(launched))
            return;
        bool busy = process_busy(launched->pid);
        double now_used = 0;
        for (size_t i = 0; i < launched->tree.count; i++) {
            struct process process;
            busy = busy || process_busy(launched->tree.items[i].pid);
            if (process_read(launched->tree.items[i].pid, &process))
                now_used += process.cpu_seconds;
        }
        used = now_used;
        quiet = busy || launched->tree.count == 0 ? 0 : quiet + 1;
    }
}

static void show_output(const char *folder)
{
    AUTO_FREE char *path = xformat("%s/" RECORDING_OUTPUT, folder);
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

static int report_no_agent(const struct launched *launched, const char *name, const char *folder)
{
    int status = launched->wait_status;
    if (launched->ended && status == 0) {
        warning("%s has ended already; its recording is in %s", name, folder);
        printf("%d\n", launched->pid);
        return EXIT_SUCCESS;
    }
    if (!launched->ended)
        fail("%s (%d) is running, but no agent answers in it", name, launched->pid);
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
    bool any = false;
    for (enum profile_kind kind = 0; kind < PROFILE_OTHER; kind++) {
        json_t *state =
            json_object_get(json_object_get(status->json, "profilers"), profiler_name(kind));
        const char *why = intern_printable(json_string_value(json_object_get(state, "why")));
        bool fine = !why[0] ||
                    json_is_true(json_object_get(state, launch->paused ? "available" : "running"));
        if (launch->profilers[kind] && !fine)
            warning("%s: %s", profiler_name(kind), why);
        any = any || (launch->profilers[kind] && fine);
    }
    return any;
}

int background_await(const struct launch *launch, pid_t pid, const char *folder)
{
    CLEANUP(launched_free) struct launched launched = {.pid = pid};
    await_agent(&launched);
    if (launched.tree.count)
        await_first_sleep(&launched, launch->profilers[PROFILE_CALLGRIND] ? 5 : 0.2);
    if (launched.tree.count == 0)
        return report_no_agent(&launched, launch->program[0], folder);

    const struct agent *own = agents_get(&launched.tree, pid);
    const struct agent *root = own ? own : &launched.tree.items[0];
    printf("%d\n", root->pid);
    CLEANUP(reply_free) struct reply status;
    agents_ask(root, 1, "status", REPLY_SECONDS, &status);
    if (status.error && !status.gone) {
        reply_report(root, &status);
        return EXIT_FAILURE;
    }
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "profctl: recording to %s; the program's output goes to %s there\n", folder,
                RECORDING_OUTPUT);
    return check_profilers(launch, &status) ? EXIT_SUCCESS : EXIT_FAILURE;
}
