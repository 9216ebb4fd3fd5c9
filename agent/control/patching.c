#include "control/patching.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/patch.h"
#include "output/note.h"
#include "profilers/backends.h"
#include "util/compiler.h"
#include "util/settings.h"

enum { WORK_PATCHES_MAX = 64 };

static struct patch work_patches[WORK_PATCHES_MAX + 1] LARGE;
static size_t work_patch_count;
static uint64_t calls_before_span, calls_at_end;

static bool add_if_named(const char *symbol, uintptr_t address, size_t size, void *name)
{
    if (!function_is_named(symbol, name))
        return false;
    if (work_patch_count <= WORK_PATCHES_MAX)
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
        return strncmp(name, work_patches[0].name, sizeof(work_patches[0].name) - 1) == 0 ||
               fail_with(failure, "the calls of %s are being counted already",
                         work_patches[0].name);
    work_patch_count = calls_before_span = calls_at_end = 0;
    functions_each(add_if_named, (void *)name);
    if (work_patch_count == 0)
        return fail_with(failure,
                         "the program has no function \"%s\": it may be stripped or inlined, or in "
                         "a library that isn't loaded yet",
                         name);
    if (work_patch_count > WORK_PATCHES_MAX)
        return fail_with(failure, "the program has over %d functions \"%s\"", WORK_PATCHES_MAX,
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
    if (done)
        return true;
    patches_remove_since(before);
    if (option_is_on(options, "optional"))
        note("%s", failure->message);
    return option_is_on(options, "optional");
}

/* Descendants inherit the setting, but not the socket: the first program closes it. */
static int launcher_socket(void)
{
    char *inode = NULL;
    struct stat status;
    const char *value = setting(ENV_PATCH_SOCKET);
    int fd = value ? (int)strtol(value, &inode, 10) : -1;
    bool is_open = value && *inode == ':' && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) &&
                   status.st_ino == strtoull(inode + 1, NULL, 10);
    return is_open ? fd : -1;
}

void patching_apply_settings(void)
{
    const struct options options = {3,
                                    {{"pool", setting(ENV_POOL)},
                                     {"work-fn", setting(ENV_WORK_FN)},
                                     {"no-patching", setting(ENV_NO_PATCHING)}}};
    struct failure failure;
    if (patching_apply(&options, &failure))
        return;
    int launcher = launcher_socket();
    if (launcher >= 0 && send(launcher, failure.message, strlen(failure.message), MSG_NOSIGNAL) > 0)
        recv(launcher, &(char){0}, 1, 0);
    note("%s", failure.message);
}

void patching_release_launcher(void)
{
    int launcher = launcher_socket();
    if (launcher >= 0)
        close(launcher);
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
