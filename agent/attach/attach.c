#include "attach/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "attach/calls.h"
#include "attach/redirect.h"
#include "base/self.h"
#include "late.h"

bool agent_start_late(const char *runtime_dir, const char *dir, struct failure *failure)
    __attribute__((weak));
void heap_bind_late(void) __attribute__((weak));

static atomic_bool entered, attached;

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
    if (!redirect_calls(TO_ORIGINALS))
        return fail_with(failure, "cannot restore the program's calls: %s", strerror(errno));
    attached = false;
    return true;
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

EXPORT const char *profagent_attach(const struct late_request *request)
{
    static struct failure failure;
    if (request->abandoned)
        return "profctl gave up";
    if (!attach_is_late() || atomic_exchange(&attached, true))
        return "it has the agent already";
    entered = true;
    /* The thread ends soon after, and what it frees as it goes is not the program's. */
    self_enter();
    if (start(request, &failure))
        return NULL;
    redirect_calls(TO_ORIGINALS);
    attached = false;
    return failure.message;
}
