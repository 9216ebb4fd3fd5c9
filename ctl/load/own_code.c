#include "load/own_code.h"

#include "base/text.h"
#include "load/plumbing.h"
#include "load/unfold.h"
#include "model/rewrite.h"

static const char *const system_folders[] = {
    "/lib/", "/lib64/", "/lib32/", "/usr/lib", "/usr/local/lib", "/nix/store/", "/gnu/store/"};

static const char *const foreign_sources[] = {
    "/usr/include/",  "/usr/lib/gcc/", "/usr/lib/llvm",     "/usr/lib/go", "/usr/local/go/",
    "/usr/src/rustc", "/rustc/",       "/.cargo/registry/", "/go/pkg/mod/"};

/* For formats that name no object. */
static const char *const runtime_prefixes[] = {"__libc_", "__GI_",      "_dl_",     "runtime.",
                                               "[agent]", "[no stack]", "[unknown]"};

/* A program may itself be installed under /usr/lib, as PostgreSQL is; a shared object there is a
 * library. The kernel and the vDSO are in brackets. */
static bool is_system_object(const char *path)
{
    const char *name = basename(path);
    for (size_t i = 0; i < COUNT_OF(system_folders); i++)
        if (starts_with(path, system_folders[i]) && (strstr(name, ".so") || strstr(name, ".ko")))
            return true;
    return path[0] == '[' || starts_with(name, "linux-vdso") || starts_with(name, "vmlinux") ||
           starts_with(name, "libc.so") || starts_with(name, "libprofagent.so");
}

bool function_is_own(const struct function *function)
{
    for (size_t i = 0; i < COUNT_OF(foreign_sources); i++)
        if (strstr(function->file, foreign_sources[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(runtime_prefixes); i++)
        if (starts_with(function->name, runtime_prefixes[i]))
            return false;
    return !is_system_object(function->object) && !plumbing_is_runtime(function->name);
}

static void keep_if_own(void *context, struct profile *profile, const struct frame *old,
                        struct frame_list *replacements)
{
    (void)profile;
    if (((const bool *)context)[old->function])
        VECTOR_PUSH(*replacements, *old);
}

void own_code_keep(struct profile *profile)
{
    if (profile->metrics.count > 0)
        profile_unfold(profile, profile->metrics.items);
    AUTO_FREE bool *own = xcalloc(profile->functions.count, sizeof(bool));
    /* Nothing is known of where unsampled time went, so it keeps its row. */
    for (size_t i = 0; i < profile->functions.count; i++)
        own[i] = function_is_own(&profile->functions.items[i]) ||
                 strcmp(profile->functions.items[i].name, "profctl_unsampled_time") == 0;
    profile->empty_stack_name = "[outside the program's code]";
    profile_rewrite(profile, keep_if_own, own);
}
