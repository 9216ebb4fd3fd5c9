#include "os/patch.h"

bool patch_prepare(struct patch *patch, struct failure *failure)
{
    return fail_with(failure, "cannot patch %s: that works only on x86-64", patch->name);
}
