#include "attach/folders.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "layout.h"
#include "protocol.h"
#include "target/process.h"

static int set_path(char field[LATE_PATH_MAX], const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? xstrdup("") : get_current_dir_name();
    if (!here)
        return fail("cannot find the current folder: %s", strerror(errno));
    const char *slash = here[0] && strcmp(here, "/") != 0 ? "/" : "";
    if (snprintf(field, LATE_PATH_MAX, "%s%s%s", here, slash, path) >= LATE_PATH_MAX)
        return fail("the path %.60s... is too long", path);
    return 0;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* /proc/PID belongs to the process's effective user and group, even when its files are root's. */
static bool owner_of(pid_t pid, struct stat *owner)
{
    AUTO_FREE char *path = xformat("/proc/%d", pid);
    return stat(path, owner) == 0;
}

static bool was_given_a_folder(pid_t pid)
{
    static const char prefix[] = ENV_DIR "=";
    AUTO_FREE char *path = xformat("/proc/%d/environ", pid);
    FILE *environment = fopen(path, "re");
    AUTO_FREE char *entry = NULL;
    bool found = false;
    for (size_t size = 0; environment && !found && getdelim(&entry, &size, 0, environment) > 0;)
        found = strncmp(entry, prefix, strlen(prefix)) == 0 && entry[strlen(prefix)];
    if (environment)
        fclose(environment);
    return found;
}

int folders_choose(struct late_request *request, pid_t pid, const char *folder)
{
    *request = (struct late_request){.size = sizeof(*request)};
    const char *runtime = variable(ENV_RUNTIME_DIR);
    if (runtime && set_path(request->runtime_dir, runtime) != 0)
        return -1;
    if (!folder && was_given_a_folder(pid))
        return 0;
    if (folder || (folder = variable(ENV_DIR)))
        return set_path(request->dir, folder);
    AUTO_FREE char *name = process_name(pid);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    AUTO_FREE char *fallback = xformat("profctl.%s.%d", name, pid);
    return set_path(request->dir, fallback);
}

/* A reader knows a recording by the header of its top index. */
static bool begin_index(int folder)
{
    int index = openat(folder, RECORDING_INDEX, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (index < 0)
        return errno == EEXIST;
    bool written =
        dprintf(index, "{\"type\":\"recording\",\"version\":%d}\n", RECORDING_VERSION) > 0;
    return close(index) == 0 && written;
}

static bool add_user_folder(int folder, uid_t user)
{
    AUTO_FREE char *name = xformat(RECORDING_USER_PREFIX "%u", user);
    if (mkdirat(folder, name, 0755) != 0)
        return errno == EEXIST;
    int made = openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool given = made >= 0 && fchown(made, user, (gid_t)-1) == 0;
    if (made >= 0)
        close(made);
    return given;
}

static void warn_if_out_of_reach(const char *path, const struct stat *owner)
{
    gid_t our_group = setfsgid(owner->st_gid);
    uid_t our_user = setfsuid(owner->st_uid);
    AUTO_FREE char *inside = xformat("%s/.", path);
    bool reached = stat(inside, &(struct stat){0}) == 0;
    setfsuid(our_user);
    setfsgid(our_group);
    if (!reached)
        warning("user %u may not be able to reach %s, and then its dumps will fail; if so, detach, "
                "and choose another folder with -o",
                owner->st_uid, path);
}

int folders_prepare(const struct late_request *request, pid_t pid)
{
    struct stat owner;
    if (!request->dir[0] || !owner_of(pid, &owner) || owner.st_uid == geteuid() || geteuid() != 0)
        return 0;
    int folder = mkdir(request->dir, 0755) == 0 || errno == EEXIST
                     ? open(request->dir, O_PATH | O_DIRECTORY | O_CLOEXEC)
                     : -1;
    int result = folder >= 0 && begin_index(folder) && add_user_folder(folder, owner.st_uid)
                     ? 0
                     : fail("cannot prepare %s for user %u: %s", request->dir, owner.st_uid,
                            strerror(errno));
    if (folder >= 0)
        close(folder);
    if (result == 0)
        warn_if_out_of_reach(request->dir, &owner);
    return result;
}
