#include "control/patching.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/patch.h"
#include "os/process.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/settings.h"

enum { WORK_PATCHES_MAX = 16 };

static struct patch work_patches[WORK_PATCHES_MAX];
static size_t work_patch_count;
static uint64_t calls_before_span, calls_at_end;

static bool add_if_named(const char *symbol, uintptr_t address, size_t size, void *name)
{
    if (!function_is_named(symbol, name))
        return false;
    if (work_patch_count < WORK_PATCHES_MAX)
        work_patch_count += patch_locate(work_patches, work_patch_count, name, address, size);
    return true;
}

static bool counts_work(void)
{
    return work_patch_count > 0 && work_patches[0].is_installed;
}

static bool patch_work_function(const char *name, struct failure *failure)
{
    if (counts_work())
        return fail_with(failure, "the calls of %s are being counted already",
                         work_patches[0].name);
    work_patch_count = calls_before_span = calls_at_end = 0;
    functions_each(add_if_named, (void *)name);
    if (work_patch_count == 0)
        return fail_with(failure,
                         "the program has no function \"%s\": it may be stripped or inlined, or in "
                         "a library that isn't loaded yet",
                         name);
    for (size_t i = 0; i < work_patch_count; i++) {
        work_patches[i].style = PATCH_COUNT;
        if (!patch_prepare(&work_patches[i], failure))
            return false;
    }
    return patches_install(work_patches, work_patch_count, failure);
}

bool patching_apply(const struct options *options, struct failure *failure)
{
    const char *work_function = option_value(options, "work-fn");
    const struct backend *backend = BACKEND_WITH(patch);
    size_t before = patches_installed();
    bool done = backend->patch(options, failure) &&
                (!work_function || patch_work_function(work_function, failure));
    if (!done)
        patches_remove_since(before);
    return done;
}

void patching_apply_settings(void)
{
    const struct options options = {3,
                                    {{"pool", setting(ENV_POOL)},
                                     {"work-fn", setting(ENV_WORK_FN)},
                                     {"no-patching", setting(ENV_NO_PATCHING)}}};
    const char *insisting = setting(ENV_MUST_PATCH);
    struct failure failure;
    if (patching_apply(&options, &failure))
        return;
    if (!insisting || strtol(insisting, NULL, 10) != getpid() || process_self()->parent[0]) {
        note("%s", failure.message);
        return;
    }
    note_aloud("%s", failure.message);
    syscall(SYS_exit_group, EXIT_FAILURE);
}

static uint64_t work_calls(void)
{
    uint64_t calls = 0;
    for (size_t i = 0; counts_work() && i < work_patch_count; i++)
        calls += *work_patches[i].counter;
    return calls;
}

void patching_describe_work(struct text *line)
{
    calls_at_end = work_calls();
    if (counts_work())
        json_integer(line, "work_calls", (int64_t)(calls_at_end - calls_before_span));
}

void patching_begin_span(bool is_first)
{
    calls_before_span = is_first ? work_calls() : calls_at_end;
}
