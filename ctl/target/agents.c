#include "target/agents.h"

#include <stdlib.h>

#include "target/agent_search.h"
#include "target/process.h"

/* Bounds a walk up the process tree, which may change under it. */
enum { ANCESTORS_MAX = 4096 };
enum { ENDED = -1 };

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
    VECTOR_SORT(*flat, compare_pids);
    agent_list trees = {0};
    add_children(&trees, flat, 0, 0);
    return trees;
}

static agent_list find(bool in_containers_too)
{
    CLEANUP(agents_free) agent_list found = {0};
    agent_search(&found, in_containers_too);
    return arrange_as_trees(&found);
}

agent_list agents_find(void)
{
    return find(true);
}

agent_list agents_find_nearby(void)
{
    return find(false);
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
