#include "attach/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "attach/calls.h"
#include "attach/redirect.h"
#include "base/self.h"
#include "control/control.h"
#include "control/lifecycle.h"
#include "heap/heap.h"
#include "late.h"

static atomic_bool entered;

bool attach_is_late(void)
{
    return entered || !calls_are_interposed();
}

void *attach_original(const char *symbol)
{
    void *original = redirect_original(symbol);
    return original ? original : dlsym(RTLD_NEXT, symbol);
}

bool attach_undo(struct failure *failure)
{
    heap_restore_calls();
    return redirect_calls(TO_ORIGINALS) ||
           fail_with(failure, "cannot restore the program's calls: %s", strerror(errno));
}

static bool start(const struct late_request *request, struct failure *failure)
{
    redirect_prepare();
    heap_bind_late();
    if (!redirect_calls(TO_HOOKS))
        return fail_with(failure, "cannot redirect the program's calls: %s", strerror(errno));
    return agent_start_late(request->runtime_dir[0] ? request->runtime_dir : NULL,
                            request->dir[0] ? request->dir : NULL, failure);
}

static const char *attach(const struct late_request *request)
{
    static struct failure failure;
    if (!attach_is_late() || agent_is_active())
        return "it has the agent already, perhaps under another PROFCTL_RUNTIME_DIR";
    entered = true;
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
