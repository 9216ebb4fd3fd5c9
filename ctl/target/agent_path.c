#include "target/agent_path.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/memory.h"
#include "protocol.h"

/* Where a configured folder is if the whole prefix has moved: at the same path relative to the
 * client. */
static char *moved_folder(const char *configured_folder, const char *client_folder)
{
    static const char bin[] = BIN_DIR "/";
    size_t shared = 0;
    for (size_t i = 0; bin[i] && bin[i] == configured_folder[i]; i++)
        if (bin[i] == '/')
            shared = i + 1;
    AUTO_FREE char *prefix = xstrdup(client_folder);
    for (const char *letter = bin + shared; *letter; letter++)
        if (*letter == '/' && strrchr(prefix, '/'))
            *strrchr(prefix, '/') = '\0';
    return xformat("%s/%s", prefix, configured_folder + shared);
}

char *installed_file(const char *configured_folder, const char *name)
{
    AUTO_FREE char *client = realpath("/proc/self/exe", NULL);
    if (client)
        *strrchr(client, '/') = '\0';
    const char *beside = client ? client : BIN_DIR;
    AUTO_FREE char *moved = moved_folder(configured_folder, beside);
    const char *folders[] = {beside, moved, configured_folder};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *candidate = xformat("%s/%s", folders[i], name);
        char *path = realpath(candidate, NULL);
        if (path)
            return path;
    }
    fail("cannot find %s in %s or %s; run \"make\" or \"make install\"", name, beside,
         configured_folder);
    return NULL;
}

char *agent_path(void)
{
    return installed_file(AGENT_DIR, AGENT_FILE);
}

static bool make_private_folder(const char *path)
{
    struct stat status;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return false;
    errno = EPERM;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

char *agent_preload_path(void)
{
    char *path = agent_path();
    if (!path || !strpbrk(path, " :$"))
        return path;
    AUTO_FREE char *agent = path;
    AUTO_FREE char *runtime = xformat(RUNTIME_DIR_DEFAULT "-%u", geteuid());
    AUTO_FREE char *folder =
        xformat("%s/agent-%016llx", runtime, (unsigned long long)XXH3_64bits(agent, strlen(agent)));
    char *link = xformat("%s/" AGENT_FILE, folder);
    if (make_private_folder(runtime) && make_private_folder(folder) &&
        (symlink(agent, link) == 0 || errno == EEXIST))
        return link;
    fail("LD_PRELOAD can't hold the path \"%s\", and making the link %s failed: %s", agent, link,
         strerror(errno));
    free(link);
    return NULL;
}

char *absolute_path(const char *path)
{
    AUTO_FREE char *here = path[0] == '/' ? xstrdup("") : get_current_dir_name();
    if (!here) {
        fail("cannot find the current folder: %s", strerror(errno));
        return NULL;
    }
    return xformat("%s%s%s", here, here[0] && strcmp(here, "/") != 0 ? "/" : "", path);
}
