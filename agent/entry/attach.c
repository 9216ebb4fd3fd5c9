/* The entry point of an agent that profctl has loaded into a running process. */

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

#include "control/forks.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "entry/startup.h"
#include "os/glibc.h"
#include "os/next.h"
#include "os/objects.h"
#include "os/process.h"
#include "os/rebind.h"
#include "os/redirect.h"
#include "profilers/backends.h"
#include "util/self.h"

static bool start(const struct late_request *request, struct failure *failure)
{
    if (!glibc_is_usable(failure))
        return false;
    if (request->size >= sizeof(*request)) {
        process_set_attached(request->host_pid, request->parent);
        listener_rule_out_unmapped_peers(request->no_unmapped_peers);
    }
    forks_follow();
    objects_use_loader(true);
    redirect_prepare();
    NOTIFY_BACKENDS(attach);
    bool redirected = redirect_calls(TO_HOOKS);
    int error = errno;
    objects_use_loader(false);
    rebind_agent_to_libc();
    if (!redirected)
        return fail_with(failure, "cannot redirect the program's calls: %s", error_text(error));
    return agent_start_late(request, failure);
}

static const char *attach(const struct late_request *request)
{
    static struct failure failure;
    if (!agent_is_attached() || agent_is_active())
        return "it has the agent already, perhaps under another PROFCTL_RUNTIME_DIR";
    if (start(request, &failure))
        return NULL;
    redirect_calls(TO_ORIGINALS);
    return failure.message;
}

EXPORT const char *profagent_attach(const struct late_request *request)
{
    /* A pid rather than a flag, so that a child forked meanwhile isn't left waiting. */
    static _Atomic pid_t attaching;
    if (request->abandoned)
        return "profctl gave up";
    if (atomic_exchange(&attaching, getpid()) == getpid())
        return "another attach is under way";
    /* Never left: the thread ends soon, and what it frees as it goes is not the program's. */
    self_enter();
    const char *error = attach(request);
    attaching = 0;
    return error;
}
