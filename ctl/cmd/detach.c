
#include "cmd/target_flags.h"

static int run(const struct call *call)
{
    AUTO_FREE char *request = xstrdup("detach");
    request_add_phase(&request);
    return send_to_selected(call, request);
}

COMMAND(detach) = {
    .name = "detach",
    .group = GROUP_LAUNCH,
    .summary = "Give an attached process its original calls back",
    .details = "What was collected and not dumped becomes a last phase, labelled \"detach\". The\n"
               "agent's thread and socket go; its code stays mapped, for the next attach.",
    .examples = "profctl detach -p 4242",
    .flags = {target_flags},
    .run = run,
};
