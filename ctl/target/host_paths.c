#include "target/host_paths.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/in_root.h"
#include "base/intern.h"
#include "layout.h"
#include "target/container.h"
#include "target/process.h"

/* A line of /proc/PID/mountinfo: the folder `source` of a device shows at `point`. Interned. */
struct mount {
    const char *device, *source, *point;
};
typedef VECTOR(struct mount) mount_list;

/* The kernel writes blanks and backslashes as \ooo. The root becomes "", to join with paths. */
static const char *decode_path(char *text)
{
    char *to = text;
    for (const char *from = text; *from; to++) {
        bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(escaped ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : from[0]);
        from += escaped ? 4 : 1;
    }
    *to = '\0';
    return intern(strcmp(text, "/") == 0 ? "" : text);
}

static mount_list read_mounts(pid_t pid)
{
    mount_list mounts = {0};
    AUTO_FREE char *line = NULL;
    AUTO_CLOSE FILE *file = process_open(pid, "mountinfo");
    for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
        char *rest = line, *fields[5];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = strsep(&rest, " ");
        if (rest)
            VECTOR_PUSH(mounts, (struct mount){intern(fields[2]), decode_path(fields[3]),
                                               decode_path(fields[4])});
    }
    return mounts;
}

/* The rest of a path that lies in the folder, or NULL. */
static const char *below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && strchr("/", path[length]) ? path + length : NULL;
}

static bool is_same_file(pid_t pid, const char *their_path, const char *our_path)
{
    AUTO_FREE char *root = xformat("/proc/%d/root", pid);
    int fd = open_in_root(root, their_path[0] ? their_path : "/", O_PATH);
    struct stat ours, theirs;
    bool same = fstat(fd, &theirs) == 0 && stat(our_path[0] ? our_path : "/", &ours) == 0 &&
                ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    if (fd >= 0)
        close(fd);
    return same;
}

/* The path need not exist yet. One that the host has not mounted is reached through /proc. */
static char *host_path(pid_t pid, const char *path)
{
    mount_list theirs = read_mounts(pid), ours = read_mounts(getpid());
    const struct mount *holder = NULL;
    for (size_t i = 0; i < theirs.count; i++)
        if (below(theirs.items[i].point, path) &&
            (!holder || below(holder->point, theirs.items[i].point)))
            holder = &theirs.items[i];
    char *found = NULL;
    for (size_t i = 0; holder && i < ours.count && !found; i++) {
        const char *rest = below(ours.items[i].source, holder->source);
        if (ours.items[i].device != holder->device || !rest)
            continue;
        AUTO_FREE char *point = xformat("%s%s", ours.items[i].point, rest);
        if (is_same_file(pid, holder->point, point))
            found = xformat("%s%s", point, below(holder->point, path));
    }
    free(theirs.items);
    free(ours.items);
    return found ? found : xformat("/proc/%d/root%s", pid, path);
}

char *container_folder_name(pid_t pid)
{
    return xformat(RECORDING_USER_PREFIX "%u-%ju", process_owner(pid).user,
                   (uintmax_t)namespace_of(pid, "mnt"));
}

/* An attached agent knows its subfolder by the host's path. Returns the recording, or NULL. */
static char *attached_recording(pid_t pid, const char *dir)
{
    AUTO_FREE char *suffix = xformat("-%ju", (uintmax_t)namespace_of(pid, "mnt"));
    const char *name = basename(dir), *dash = strrchr(name, '-');
    bool is_its_own = name > dir && dash && strcmp(dash, suffix) == 0 &&
                      strncmp(name, RECORDING_USER_PREFIX, strlen(RECORDING_USER_PREFIX)) == 0;
    return is_its_own ? xstrndup(dir, name - dir - 1) : NULL;
}

bool host_paths_translate(pid_t pid, json_t *reply)
{
    json_t *dir = json_object_get(reply, "dir"), *file;
    if (!json_is_string(dir))
        return false;
    AUTO_FREE char *theirs = xstrdup(json_string_value(dir));
    AUTO_FREE char *ours = attached_recording(pid, theirs);
    if (ours)
        return json_string_set(dir, ours) == 0 && access(theirs, F_OK) == 0;
    if (namespace_is_ours(pid, "mnt"))
        return true;
    ours = host_path(pid, theirs);
    size_t index;
    json_array_foreach (json_object_get(reply, "files"), index, file) {
        const char *rest = json_is_string(file) ? below(theirs, json_string_value(file)) : NULL;
        AUTO_FREE char *path = rest ? xformat("%s%s", ours, rest) : NULL;
        if (path)
            json_string_set(file, path);
    }
    return json_string_set(dir, ours) == 0 && is_same_file(pid, theirs, ours);
}
