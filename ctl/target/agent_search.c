#include "target/agent_search.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/id_map.h"
#include "protocol.h"
#include "target/agent_path.h"
#include "target/agent_socket.h"
#include "target/container.h"
#include "target/process.h"

struct search {
    agent_list *agents;
    const char *base;   /* $PROFCTL_RUNTIME_DIR, or the default */
    bool base_is_given; /* and so is a runtime folder itself */
    struct id_map folders_seen, namespaces_seen;
};

static bool is_new(struct id_map *seen, uint64_t key)
{
    uint32_t *mark = id_map_slot(seen, key);
    bool was_new = *mark == NONE;
    *mark = 0;
    return was_new;
}

static void add_agent(struct search *search, pid_t pid, char *address, bool foreign)
{
    if (agents_get(search->agents, pid) || (foreign && geteuid() != 0))
        return;
    AUTO_FREE char *name = process_name(pid);
    agents_add(search->agents, &(struct agent){.pid = pid,
                                               .name = name,
                                               .socket = address,
                                               .foreign = foreign,
                                               .in_container = is_in_container(pid)});
}

/* The process that listens, or 0. `named` is the pid in the socket's name. */
static pid_t listener_at(const char *path, pid_t named)
{
    struct ucred peer;
    /* A stopped process's queue of connections may be full. */
    if (!agent_socket_probe(path, 0, &peer))
        return errno == EAGAIN ? named : 0;
    return peer.pid == named || process_has_pid(peer.pid, named) ? peer.pid : 0;
}

static void consider_file(struct search *search, const char *folder, const char *file, bool foreign,
                          bool tidy)
{
    pid_t named = (pid_t)strtol(file, NULL, 10);
    const char *suffix = strrchr(file, '.');
    if (named <= 0 || !suffix)
        return;
    bool is_socket = strcmp(suffix, RUNTIME_SOCKET_SUFFIX) == 0;
    /* A process that lives may be in an exec, and about to bind again. */
    bool is_stale =
        tidy && (is_socket || strcmp(suffix, RUNTIME_STATE_SUFFIX) == 0) && process_gone(named);
    if (!is_socket && !is_stale)
        return;
    AUTO_FREE char *address =
        xformat("%s/%.*s" RUNTIME_SOCKET_SUFFIX, folder, (int)(suffix - file), file);
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    pid_t pid = listener_at(address, named);
    if (pid)
        add_agent(search, pid, address, foreign);
    else if (is_stale)
        unlink(path);
}

static void search_folder(struct search *search, const char *folder, bool is_ours)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) ||
        !is_new(&search->folders_seen, status.st_ino ^ (uint64_t)status.st_dev << 40))
        return;
    bool foreign = status.st_uid != geteuid();
    if (foreign && geteuid() != 0)
        return;
    if (status.st_mode & (S_IWGRP | S_IWOTH)) {
        if (!foreign && is_ours)
            warning("ignoring %s, since others can write to it; run \"chmod 700\" on it", folder);
        return;
    }
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        consider_file(search, folder, entry->d_name, foreign, is_ours);
    if (listing)
        closedir(listing);
}

/* Searches BASE, and BASE-UID for every user, under a root folder; "" is the client's own. */
static void search_root(struct search *search, const char *root)
{
    AUTO_FREE char *base = xformat("%s%s", root, search->base);
    if (search->base_is_given)
        search_folder(search, base, !root[0]);

    AUTO_FREE char *pattern = xcalloc(2 * strlen(base) + sizeof("-[0-9]*"), 1);
    char *end = pattern;
    for (const char *letter = base; *letter; *end++ = *letter++)
        if (strchr("*?[\\", *letter))
            *end++ = '\\';
    memcpy(end, "-[0-9]*", sizeof("-[0-9]*"));
    glob_t found;
    if (glob(pattern, GLOB_ONLYDIR, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            search_folder(search, found.gl_pathv[i], !root[0]);
    globfree(&found);
}

/* Searches the abstract addresses of the network namespace that `member` is in. */
static void search_network(struct search *search, pid_t member)
{
    enum { ACCEPTS_CONNECTIONS = 1 << 16 };
    AUTO_FREE char *absolute = absolute_path(search->base);
    AUTO_FREE char *prefix = xformat(" @" RUNTIME_ABSTRACT_FORMAT, absolute ? absolute : "", "");
    AUTO_FREE char *line = NULL;
    AUTO_CLOSE FILE *sockets = process_open(member, "net/unix");
    for (size_t size = 0; sockets && getline(&line, &size, sockets) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        char *address = strstr(line, prefix);
        unsigned flags;
        struct ucred peer;
        /* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
        if (address && sscanf(line, "%*s %*x %*x %x", &flags) == 1 &&
            (flags & ACCEPTS_CONNECTIONS) && agent_socket_probe(address + 1, member, &peer))
            add_agent(search, peer.pid, address + 1, peer.uid != geteuid());
    }
}

static void search_containers(struct search *search)
{
    is_new(&search->namespaces_seen, namespace_of(getpid(), "mnt"));
    search_network(search, getpid());
    is_new(&search->namespaces_seen, namespace_of(getpid(), "net"));
    pid_list pids = process_list();
    for (size_t i = 0; i < pids.count; i++) {
        pid_t pid = pids.items[i];
        ino_t mounts = namespace_of(pid, "mnt"), network = mounts ? namespace_of(pid, "net") : 0;
        if (mounts && search->base[0] == '/' && is_new(&search->namespaces_seen, mounts)) {
            AUTO_FREE char *root = xformat("/proc/%d/root", pid);
            search_root(search, root);
        }
        if (network && is_new(&search->namespaces_seen, network))
            search_network(search, pid);
    }
    free(pids.items);
}

void agent_search(agent_list *agents, bool in_containers_too)
{
    const char *given = getenv(ENV_RUNTIME_DIR);
    AUTO_FREE char *base = xstrdup(given && given[0] ? given : RUNTIME_DIR_DEFAULT);
    for (size_t length = strlen(base); length > 1 && base[length - 1] == '/';)
        base[--length] = '\0';
    struct search search = {agents, base, .base_is_given = given && given[0]};
    search_root(&search, "");
    if (in_containers_too)
        search_containers(&search);
    id_map_free(&search.folders_seen);
    id_map_free(&search.namespaces_seen);
}
