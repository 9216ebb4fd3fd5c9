#include "target/agents.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol.h"
#include "target/connection.h"
#include "target/process.h"

/* Bounds a walk up the process tree, which may change under it. */
enum { ANCESTORS_MAX = 4096 };
enum { ENDED = -1 };

/* A stopped process's queue of connections may be full. */
static bool listens(const struct agent *agent)
{
    int fd = agent_connect(agent);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno == EAGAIN;
}

static void consider_file(agent_list *agents, const char *folder, const char *file, bool foreign)
{
    char *suffix;
    pid_t pid = (pid_t)strtol(file, &suffix, 10);
    bool is_socket = strcmp(suffix, RUNTIME_SOCKET_SUFFIX) == 0;
    if (pid <= 0 || (!is_socket && strcmp(suffix, RUNTIME_STATE_SUFFIX) != 0) ||
        agents_get(agents, pid))
        return;
    AUTO_FREE char *path = xformat("%s/%s", folder, file);
    AUTO_FREE char *name = process_name(pid);
    struct agent agent = {.pid = pid, .name = name, .socket = path, .foreign = foreign};
    if (is_socket && listens(&agent))
        agents_add(agents, &agent);
    else if (process_gone(pid)) /* one that lives may be in an exec, and about to bind again */
        unlink(path);
}

static void search_folder(agent_list *agents, const char *folder)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode))
        return;
    bool foreign = status.st_uid != geteuid();
    if (foreign && geteuid() != 0)
        return;
    if (status.st_mode & (S_IWGRP | S_IWOTH)) {
        if (!foreign)
            warning("ignoring %s, since others can write to it; run \"chmod 700\" on it", folder);
        return;
    }
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        consider_file(agents, folder, entry->d_name, foreign);
    if (listing)
        closedir(listing);
}

/* Searches BASE-UID for every user. */
static void search_users(agent_list *agents, const char *base)
{
    AUTO_FREE char *pattern = xcalloc(2 * strlen(base) + sizeof("-[0-9]*"), 1);
    char *end = pattern;
    for (const char *letter = base; *letter; *end++ = *letter++)
        if (strchr("*?[\\", *letter))
            *end++ = '\\';
    memcpy(end, "-[0-9]*", sizeof("-[0-9]*"));

    glob_t found;
    if (glob(pattern, GLOB_ONLYDIR, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            search_folder(agents, found.gl_pathv[i]);
    globfree(&found);
}

static pid_t parent_of(pid_t pid)
{
    struct process process;
    return process_read(pid, &process) ? process.parent : 0;
}

static pid_t nearest_ancestor(const agent_list *agents, pid_t pid)
{
    for (int step = 0; step < ANCESTORS_MAX && (pid = parent_of(pid)) > 0; step++)
        if (agents_get(agents, pid))
            return pid;
    return 0;
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct agent *)left)->pid - ((const struct agent *)right)->pid;
}

static void add_children(agent_list *trees, const agent_list *flat, pid_t parent, unsigned depth)
{
    for (size_t i = 0; i < flat->count; i++) {
        if (flat->items[i].parent != parent)
            continue;
        agents_add(trees, &flat->items[i]);
        trees->items[trees->count - 1].depth = depth;
        add_children(trees, flat, flat->items[i].pid, depth + 1);
    }
}

/* A process that has just ended has no ancestors, and would pass for the root of a tree. Returns
 * false after marking one, which then belongs to no tree. */
static bool find_parents(agent_list *flat)
{
    for (size_t i = 0; i < flat->count; i++) {
        struct agent *agent = &flat->items[i];
        agent->parent = agent->pid == ENDED ? ENDED : nearest_ancestor(flat, agent->pid);
        if (agent->parent == 0 && process_gone(agent->pid)) {
            agent->pid = ENDED;
            return false;
        }
    }
    return true;
}

static agent_list arrange_as_trees(agent_list *flat)
{
    while (!find_parents(flat))
        continue;
    if (flat->count)
        qsort(flat->items, flat->count, sizeof(*flat->items), compare_pids);
    agent_list trees = {0};
    add_children(&trees, flat, 0, 0);
    return trees;
}

agent_list agents_find(void)
{
    CLEANUP(agents_free) agent_list found = {0};
    const char *chosen = getenv(ENV_RUNTIME_DIR);
    if (chosen && chosen[0]) {
        AUTO_FREE char *base = xstrdup(chosen);
        for (size_t length = strlen(base); length > 1 && base[length - 1] == '/';)
            base[--length] = '\0';
        search_folder(&found, base);
        search_users(&found, base);
    } else {
        search_users(&found, RUNTIME_DIR_DEFAULT);
    }
    return arrange_as_trees(&found);
}

static bool descends_from(pid_t pid, const pid_t *pids, size_t count)
{
    for (int step = 0; step < ANCESTORS_MAX && pid > 0; step++, pid = parent_of(pid))
        for (size_t i = 0; i < count; i++)
            if (pids[i] == pid)
                return true;
    return false;
}

agent_list agents_below(const agent_list *all, const pid_t *pids, size_t count)
{
    CLEANUP(agents_free) agent_list below = {0};
    for (size_t i = 0; i < all->count; i++)
        if (descends_from(all->items[i].pid, pids, count))
            agents_add(&below, &all->items[i]);
    return arrange_as_trees(&below);
}

const struct agent *agents_get(const agent_list *agents, pid_t pid)
{
    for (size_t i = 0; i < agents->count; i++)
        if (agents->items[i].pid == pid)
            return &agents->items[i];
    return NULL;
}

void agents_add(agent_list *agents, const struct agent *agent)
{
    struct agent copy = *agent;
    copy.name = xstrdup(agent->name);
    copy.socket = xstrdup(agent->socket);
    VECTOR_PUSH(*agents, copy);
}

void agents_free(agent_list *agents)
{
    for (size_t i = 0; i < agents->count; i++) {
        free(agents->items[i].name);
        free(agents->items[i].socket);
    }
    free(agents->items);
    *agents = (agent_list){0};
}
