#include "target/agent_path.h"
#include "cmd/command.h"

static int run(const struct call *call)
{
    (void)call;
    AUTO_FREE char *path = agent_preload_path();
    if (!path)
        return STATUS_FAILED;
    puts(path);
    return STATUS_OK;
}

COMMAND(agent_path) = {
    .name = "agent-path",
    .group = GROUP_LAUNCH,
    .summary = "Print the agent's path, for LD_PRELOAD",
    .details = "LD_PRELOAD can't hold a space or a colon. If the path has one, this prints the\n"
               "path of a link to the agent.",
    .examples = "LD_PRELOAD=$(profctl agent-path) PROFCTL_START=heap,cpu ./server",
    .run = run,
};
