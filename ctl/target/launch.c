#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol.h"
#include "target/agent_path.h"
#include "target/background.h"
#include "target/child.h"
#include "target/patch_socket.h"
#include "target/program.h"
#include "target/pruner.h"
#include "target/recording_dir.h"
#include "target/run_summary.h"
#include "target/valgrind.h"

/* What was looked up before the fork. */
struct plan {
    const struct launch *launch;
    char *program, *agent, *valgrind;
    struct patch_socket patching;
};

static void plan_free(struct plan *plan)
{
    free(plan->program);
    free(plan->agent);
    free(plan->valgrind);
    patch_socket_close(&plan->patching);
}

static char *folder_name(const struct launch *launch, pid_t pid)
{
    return launch->folder ? xstrdup(launch->folder)
                          : xformat("profctl.%s.%d", basename(launch->program[0]), pid);
}

static void set_profilers(const struct launch *launch)
{
    AUTO_FREE char *list = profiler_list(launch->profilers, ",");
    setenv(launch->paused ? ENV_SELECT : ENV_START, list, true);
    unsetenv(launch->paused ? ENV_START : ENV_SELECT);
}

static void set_if_given(const char *variable, const char *value)
{
    if (value)
        setenv(variable, value, true);
}

static bool is_script(const char *path)
{
    char start[2] = "";
    FILE *file = fopen(path, "re");
    bool has_mark = file && fread(start, 1, sizeof(start), file) == sizeof(start) &&
                    start[0] == '#' && start[1] == '!';
    if (file)
        fclose(file);
    return has_mark;
}

static void set_environment(const struct plan *plan, const char *folder)
{
    const struct launch *launch = plan->launch;
    /* The agent goes first, to stand in front of a preloaded allocator. */
    const char *others = getenv("LD_PRELOAD");
    AUTO_FREE char *preload =
        others && others[0] ? xformat("%s:%s", plan->agent, others) : xstrdup(plan->agent);
    setenv("LD_PRELOAD", preload, true);
    setenv(ENV_DIR, folder, true);
    set_profilers(launch);
    set_if_given(ENV_HEAP, launch->heap_mode);
    set_if_given(ENV_FIND_LEAKS, launch->find_leaks ? "1" : NULL);
    patch_socket_export(&plan->patching);
    set_if_given(ENV_CPU_HZ, launch->cpu_hz);
    set_if_given(ENV_DUMP_EVERY, launch->dump_every);
    set_if_given(ENV_DUMP_AT_LIVE, launch->dump_at_live);
}

/* Runs in the child, since the folder's default name holds its pid. Returns only on failure. */
static int exec_program(void *context)
{
    const struct plan *plan = context;
    const struct launch *launch = plan->launch;
    AUTO_FREE char *name = folder_name(launch, getpid());
    AUTO_FREE char *folder =
        recording_dir_claim(name, launch->replace, &launch->tags, (long)launch->keep);
    if (!folder)
        return EXIT_FAILURE;
    set_environment(plan, folder);

    int status = EXIT_FAILURE;
    int messages = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    char **command = launch->profilers[PROFILE_CALLGRIND]
                         ? valgrind_command(plan->valgrind, launch, folder)
                         : launch->program;
    if (command && (!launch->background || background_detach(folder) == 0)) {
        execvp(launch->profilers[PROFILE_CALLGRIND] ? plan->valgrind : plan->program, command);
        int error = errno;
        dup2(messages, STDERR_FILENO);
        status = child_cannot_run(command[0], error);
    }
    recording_dir_abandon(folder);
    return status;
}

static int make_plan(struct plan *plan)
{
    int status = program_find(plan->launch->program[0], &plan->program);
    if (status != 0)
        return status;
    plan->agent = agent_preload_path();
    if (!plan->agent || program_check_preload(plan->program, plan->agent) != 0)
        return EXIT_FAILURE;
    if (plan->launch->must_patch && !is_script(plan->program))
        plan->patching = patch_socket_open();
    if (plan->launch->profilers[PROFILE_CALLGRIND])
        plan->valgrind = valgrind_find();
    return plan->launch->profilers[PROFILE_CALLGRIND] && !plan->valgrind ? EXIT_FAILURE : 0;
}

/* Whoever is at the other end of a pipe must see it close when the program closes it. */
static void close_streams(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (null > STDERR_FILENO)
        close(null);
}

/* For a program that has not reached main(). */
static int abandon(struct child *child, const char *folder)
{
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    child_release(child);
    recording_dir_abandon(folder);
    return EXIT_FAILURE;
}

int launch_run(const struct launch *launch)
{
    CLEANUP(plan_free) struct plan plan = {.launch = launch, .patching = {-1, -1}};
    int status = make_plan(&plan);
    if (status != 0)
        return status;
    /* Keeps a program that turns into a daemon among the client's descendants. */
    if (launch->background)
        prctl(PR_SET_CHILD_SUBREAPER, 1);

    struct child child;
    status = child_start(&child, exec_program, &plan);
    if (status != 0)
        return status;
    AUTO_FREE char *folder = folder_name(launch, child.pid);
    if (patch_socket_await(&plan.patching) != 0)
        return abandon(&child, folder);
    if (launch->profilers[PROFILE_HEAP])
        program_check_allocator(plan.program);
    if (launch->keep)
        pruner_start(folder, child.pid);
    if (launch->background) {
        child_release(&child);
        return background_await(launch, child.pid, folder);
    }

    close_streams();
    int wait_status = child_wait(&child);
    run_summary_print(launch, child.pid, folder, wait_status);
    return child_pass_on(wait_status);
}
