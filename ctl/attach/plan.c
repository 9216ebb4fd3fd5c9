#include "attach/plan.h"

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
#include "target/agent_path.h"
#include "target/agents.h"
#include "target/connection.h"
#include "target/container.h"
#include "target/host_paths.h"
#include "target/process.h"
#include "target/recording_dir.h"

enum { PARENT_SECONDS = 5 };

static int set_path(char field[LATE_PATH_MAX], const char *path)
{
    AUTO_FREE char *absolute = absolute_path(path);
    if (!absolute)
        return -1;
    if (snprintf(field, LATE_PATH_MAX, "%s", absolute) >= LATE_PATH_MAX)
        return fail("the path %.60s... is too long", path);
    return 0;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool was_given_a_folder(pid_t pid)
{
    static const char prefix[] = ENV_DIR "=";
    AUTO_CLOSE FILE *environment = process_open(pid, "environ");
    AUTO_FREE char *entry = NULL;
    bool found = false;
    for (size_t size = 0; environment && !found && getdelim(&entry, &size, 0, environment) > 0;)
        found = strncmp(entry, prefix, strlen(prefix)) == 0 && entry[strlen(prefix)];
    return found;
}

int plan_choose_folders(struct attach_plan *plan, pid_t pid, const char *folder)
{
    struct late_request *request = &plan->request;
    plan->folder = -1;
    *request = (struct late_request){.size = sizeof(*request)};
    const char *runtime = variable(ENV_RUNTIME_DIR);
    if (runtime && set_path(request->runtime_dir, runtime) != 0)
        return -1;
    if (!folder && !is_in_container(pid) && was_given_a_folder(pid))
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
    int index = openat(folder, RECORDING_INDEX, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (index < 0)
        return errno == EEXIST;
    bool written =
        dprintf(index, "{\"type\":\"recording\",\"version\":%d}\n", RECORDING_VERSION) > 0;
    return close(index) == 0 && written;
}

/* Returns the subfolder, open, or -1. One that exists keeps its owner. */
static int add_subfolder(const char *recording, mode_t mode, const char *name, uid_t user)
{
    int top = mkdir(recording, mode) == 0 || errno == EEXIST
                  ? open(recording, O_PATH | O_DIRECTORY | O_CLOEXEC)
                  : -1;
    if (top < 0)
        return -1;
    bool has_index = begin_index(top),
         is_new = has_index && mkdirat(top, name, mode | S_IXGRP | S_IXOTH) == 0;
    int folder = is_new || (has_index && errno == EEXIST)
                     ? openat(top, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
                     : -1;
    if (folder >= 0 && is_new && fchown(folder, user, (gid_t)-1) != 0) {
        close(folder);
        folder = -1;
    }
    close(top);
    return folder;
}

static bool has_unmapped_peers(pid_t pid)
{
    return !namespace_is_ours(pid, "user") && namespace_is_ours(pid, "net");
}

/* Among such peers, an agent that runs as the overflow user obeys only its namespace's root. */
static bool would_refuse_our_verbs(pid_t pid)
{
    uid_t root = container_user(pid, 0);
    bool can_be_root = root != NO_USER && (geteuid() == 0 || geteuid() == root);
    return has_unmapped_peers(pid) && !can_be_root &&
           container_user(pid, OVERFLOW_UID) == process_owner(pid).user;
}

/* A new recording is closed to other users, since the container decides what is in its subfolder:
 * a setuid program, for all that the host knows. */
int plan_for_container(struct attach_plan *plan, pid_t pid)
{
    struct late_request *request = &plan->request;
    if (!request->dir[0])
        return fail("process %d is in a container; name the recording with -o", pid);
    if (would_refuse_our_verbs(pid))
        return fail("process %d shares this network and runs as user %d of a user namespace, so it "
                    "can't tell you from other users; give it another user or its own network",
                    pid, OVERFLOW_UID);
    AUTO_FREE char *name = container_folder_name(pid);
    AUTO_FREE char *path = xformat("%s/%s", request->dir, name);
    int folder = add_subfolder(request->dir, 0700, name, process_owner(pid).user);
    if (folder < 0)
        return fail("cannot make %s: %s", path, strerror(errno));
    plan->folder = container_confine_folder(folder);
    if (plan->folder < 0)
        fail("cannot make a private mount of %s for process %d: %s; that takes Linux 5.2, and root "
             "or a user namespace",
             path, pid, strerror(errno));
    close(folder);
    request->in_container = true;
    request->host_pid = pid;
    request->no_unmapped_peers = !has_unmapped_peers(pid);
    return set_path(request->dir, path) == 0 && plan->folder >= 0 ? 0 : -1;
}

static char *recording_of(const struct late_request *request)
{
    const char *dir = request->dir;
    return request->in_container ? xstrndup(dir, basename(dir) - dir - 1) : xstrdup(dir);
}

void plan_name_parent(struct late_request *request, pid_t pid)
{
    struct process process;
    CLEANUP(agents_free) agent_list all = agents_find();
    const struct agent *parent =
        process_read(pid, &process) ? agents_get(&all, process.parent) : NULL;
    if (!parent)
        return;
    CLEANUP(reply_free) struct reply status;
    agents_ask(parent, 1, "status", PARENT_SECONDS, &status);
    AUTO_FREE char *recording = recording_of(request);
    /* With no folder in the request, both have it from the environment that they share. */
    if (!recording[0] || strcmp(recording, reply_text(&status, "dir")) == 0)
        snprintf(request->parent, sizeof(request->parent), "%s", reply_text(&status, "process"));
}

void plan_abandon(const struct attach_plan *plan)
{
    if (!plan->request.in_container || rmdir(plan->request.dir) != 0)
        return;
    AUTO_FREE char *recording = recording_of(&plan->request);
    recording_dir_remove_if_empty(recording);
}

static void warn_if_out_of_reach(const char *path, struct owner owner)
{
    gid_t our_group = setfsgid(owner.group);
    uid_t our_user = setfsuid(owner.user);
    AUTO_FREE char *inside = xformat("%s/.", path);
    bool reached = stat(inside, &(struct stat){0}) == 0;
    setfsuid(our_user);
    setfsgid(our_group);
    if (!reached)
        warning("user %u may not be able to reach %s, and then its dumps will fail; if so, detach, "
                "and choose another folder with -o",
                owner.user, path);
}

int plan_admit_user(const struct attach_plan *plan, pid_t pid)
{
    const char *recording = plan->request.dir;
    struct owner owner = process_owner(pid);
    if (!recording[0] || owner.user == geteuid() || geteuid() != 0)
        return 0;
    AUTO_FREE char *name = xformat(RECORDING_USER_PREFIX "%u", owner.user);
    int folder = add_subfolder(recording, 0755, name, owner.user);
    if (folder < 0)
        return fail("cannot prepare %s for user %u: %s", recording, owner.user, strerror(errno));
    close(folder);
    warn_if_out_of_reach(recording, owner);
    return 0;
}
