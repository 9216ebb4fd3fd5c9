#include <stdlib.h>
#include <unistd.h>

#include "attach/inject.h"
#include "attach/preflight.h"
#include "base/intern.h"
#include "cmd/patch_flags.h"
#include "cmd/target_flags.h"
#include "target/agent_path.h"
#include "target/container.h"
#include "target/keep_names.h"
#include "target/process.h"

static struct {
    const char *folder;
    bool tree, force;
} options;

static bool has_agent(pid_t pid)
{
    CLEANUP(agents_free) agent_list all = agents_find();
    return agents_get(&all, pid) != NULL;
}

static int attach_in_container(struct attach_plan plan, pid_t pid)
{
    if (preflight_check(pid) < 0)
        return -1;
    int result = plan_for_container(&plan, pid) == 0 ? inject_agent(pid, &plan) : -1;
    if (plan.folder >= 0)
        close(plan.folder);
    if (result != 0)
        plan_abandon(&plan);
    return result;
}

static int attach_one(const struct attach_plan *plan, pid_t pid)
{
    if (has_agent(pid))
        return fail("process %d has the agent already; see \"profctl status -p %d\"", pid, pid);
    if (is_in_container(pid))
        return attach_in_container(*plan, pid);
    return inject_agent(pid, plan) == 0 ? plan_admit_user(plan, pid) : -1;
}

/* A process that exits gives up its memory some time before it is gone. */
static bool ends_soon(pid_t pid)
{
    double deadline = monotonic_seconds() + 1;
    while (!process_gone(pid) && monotonic_seconds() < deadline)
        usleep(2000);
    return process_gone(pid);
}

/* A child that was forked after its parent's attach has the agent from birth. */
static int attach_descendants(const struct attach_plan *plan, pid_t ancestor)
{
    int result = 0;
    AUTO_FREE_ITEMS pid_list pids = process_list();
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = pids.items[i];
        struct process process;
        if (!process_read(pid, &process) || process.parent != ancestor || pid == getpid() ||
            process_gone(pid))
            continue;
        bool failed = !has_agent(pid) && attach_one(plan, pid) != 0;
        if (failed && ends_soon(pid))
            warning("process %d has ended meanwhile, and is left out", pid);
        else if (failed)
            result = -1;
        result |= attach_descendants(plan, pid);
    }
    return result;
}

static int report(pid_t pid)
{
    CLEANUP(target_free) struct target target = {0};
    if (target_find(&(struct selector){.pid = pid, .only = true}, &target) != 0)
        return -1;
    CLEANUP(reply_free) struct reply status;
    int result = agent_ask(&target.agents.items[0], "status", &status);
    const char *folder = intern_printable(reply_text(&status, "dir"));
    if (result == 0)
        fprintf(stderr, "profctl: attached to process %d, which records to %s\n", pid, folder);
    keep_binaries(&status);
    return result;
}

static int send_to(pid_t pid, bool only, const char *request)
{
    CLEANUP(target_free) struct target target = {0};
    CLEANUP(replies_free) reply_list replies = {0};
    struct selector selector = {.pid = pid, .only = only, .timeout_seconds = REPLY_SECONDS};
    return target_find(&selector, &target) == 0 ? target_send(&target, request, &replies) : -1;
}

/* If a function can't be patched, the agent leaves again. Descendants may be other programs. */
static int patch(pid_t pid)
{
    AUTO_FREE char *request = patch_flags_request();
    if (!request)
        return 0;
    if (send_to(pid, true, request) != 0) {
        send_to(pid, !options.tree, "detach");
        return -1;
    }
    return options.tree ? send_to(pid, false, intern_format("%s optional=1", request)) : 0;
}

static int run(const struct call *call)
{
    const char *word = call->operands.items[0], *folder = options.folder;
    pid_t pid = pid_parse(word);
    if (!pid)
        return call_error(call, "expected a process id, not \"%s\"", word);
    if (folder && !*folder)
        return call_error(call, "-o takes a folder");

    if (patch_flags_check(call) != STATUS_OK)
        return STATUS_USAGE;

    AUTO_FREE char *agent = agent_path();
    struct attach_plan plan = {.agent = agent, .force = options.force};
    if (!agent || plan_choose_folders(&plan, pid, folder) != 0 || attach_one(&plan, pid) != 0 ||
        report(pid) != 0 || (options.tree && attach_descendants(&plan, pid) != 0) ||
        patch(pid) != 0)
        return STATUS_FAILED;
    return STATUS_OK;
}

static const struct flag flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "DIR",
     .help = "record to this folder, or add to it (default profctl.PROGRAM.PID)",
     .text = &options.folder},
    {.name = "tree",
     .help = "also attach to the descendants that it has now",
     .given = &options.tree},
    {.name = "force", .help = "go ahead despite a seccomp filter", .given = &options.force},
    {0},
};

COMMAND(attach) = {
    .name = "attach",
    .group = GROUP_LAUNCH,
    .operands = "PID",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Load the agent into a process that is running without it",
    .details = "The agent then waits for \"profctl start\". Every verb works, except for\n"
               "callgrind. Blocks that were allocated before the attach are not counted.\n"
               "\n"
               "A process in a container is named by its pid on the host, and records to the host.",
    .examples = "profctl attach 4242 -o rec && profctl start -p 4242\n"
                "profctl attach --tree \"$(cat /run/nginx.pid)\" -o /tmp/rec",
    .flags = {flags, patch_flags},
    .run = run,
};
