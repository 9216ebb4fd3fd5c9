#include "control/socket_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/glibc.h"
#include "protocol.h"

static struct text chosen;
static struct text last_used; /* in a new user namespace, the same folder has another uid */
static bool forgone, absent;

void socket_dir_choose(const char *path)
{
    char cwd[PATH_MAX];
    text_free(&chosen);
    text_free(&last_used);
    forgone = false;
    if (!path || !path[0])
        return;
    if (path[0] != '/' && getcwd(cwd, sizeof(cwd)))
        text_format(&chosen, "%s/", cwd);
    text_format(&chosen, "%s", path);
    while (chosen.length > 1 && chosen.data[chosen.length - 1] == '/')
        chosen.data[--chosen.length] = '\0';
}

void socket_dir_forgo(void)
{
    forgone = true;
}

bool socket_dir_is_absent(void)
{
    return forgone || absent;
}

void socket_dir_abstract_name(struct text *name, const char *process_id)
{
    text_format(name, RUNTIME_ABSTRACT_FORMAT, chosen.data ? chosen.data : RUNTIME_DIR_DEFAULT,
                process_id);
}

static bool make_private(const char *folder)
{
    return mkdir(folder, S_IRWXU) == 0 && chmod(folder, S_IRWXU) == 0;
}

static bool check(const char *folder, struct failure *failure)
{
    struct stat found;
    const char *fault = NULL;
    bool exists = lstat(folder, &found) == 0 ||
                  ((make_private(folder) || errno == EEXIST) && lstat(folder, &found) == 0);
    absent = !exists && (errno == EROFS || errno == ENOENT);
    if (!exists)
        fault = error_text(errno);
    else if (!S_ISDIR(found.st_mode))
        fault = "it is a link or a file, not a folder";
    else if (found.st_uid != geteuid())
        fault = "it belongs to another user";
    else if (found.st_mode & (S_IWGRP | S_IWOTH))
        fault = "others may write to it";
    return !fault || fail_with(failure,
                               "cannot keep a socket in %.300s: %s; set " ENV_RUNTIME_DIR
                               " to a folder of your own with mode 700",
                               folder, fault);
}

static void name_user_folder(struct text *folder, uid_t user)
{
    text_format(folder, "%s-%u", chosen.data ? chosen.data : RUNTIME_DIR_DEFAULT, user);
}

static bool chosen_is_foreign(void)
{
    struct stat found;
    return lstat(chosen.data, &found) == 0 ? found.st_uid != geteuid() : errno == EACCES;
}

static bool find_folder(struct failure *failure)
{
    if (forgone)
        return fail_with(failure, "the agent keeps no files in this container");
    if (last_used.data && check(last_used.data, failure))
        return true;
    struct text folder = {0};
    if (chosen.data && !chosen_is_foreign())
        text_format(&folder, "%s", chosen.data);
    else
        name_user_folder(&folder, geteuid());
    bool usable = folder.failed ? fail_with(failure, "out of memory") : check(folder.data, failure);
    text_free(&last_used);
    if (usable)
        last_used = folder;
    else
        text_free(&folder);
    return usable;
}

bool socket_dir_path(struct text *path, pid_t pid, const char *suffix, struct failure *failure)
{
    if (!find_folder(failure))
        return false;
    text_format(path, "%s/%d%s", last_used.data, pid, suffix);
    return !path->failed || fail_with(failure, "out of memory");
}

void socket_dir_prepare_for(uid_t user)
{
    if (forgone)
        return;
    struct text folder = {0};
    name_user_folder(&folder, user);
    /* One that stayed root's would keep every later agent of that user from making a socket. */
    if (!folder.failed && make_private(folder.data) &&
        fchownat(AT_FDCWD, folder.data, user, (gid_t)-1, AT_SYMLINK_NOFOLLOW) != 0)
        unlinkat(AT_FDCWD, folder.data, AT_REMOVEDIR);
    text_free(&folder);
}
