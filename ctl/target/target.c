#include "target/target.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/id_map.h"
#include "base/intern.h"
#include "layout.h"
#include "target/process.h"

/* How often a request is sent on to new children. A tree may fork all the time, so there is a
 * limit. */
enum { CATCH_UP_ROUNDS = 2 };
enum { PID_LIST_MAX = 1024 }; /* characters, so that a request has room for them */
enum { NEW_CHILD_SECONDS = 2, NEW_CHILD_POLL_MICROSECONDS = 2000 };

static struct reply *ask_status(const agent_list *agents, double timeout)
{
    struct reply *replies = xcalloc(agents->count, sizeof(*replies));
    agents_ask(agents->items, agents->count, "status", timeout, replies);
    return replies;
}

/* A daemon leaves the tree that started it, but goes on writing to the same recording. */
static bool share_a_recording(const agent_list *roots)
{
    AUTO_FREE struct reply *replies = ask_status(roots, STATUS_SECONDS);
    const char *folder = NULL;
    bool shared = true;
    for (size_t i = 0; i < roots->count; i++) {
        if (replies[i].gone)
            continue;
        const char *theirs = reply_text(&replies[i], "dir");
        shared = shared && theirs[0] && (!folder || strcmp(folder, theirs) == 0);
        folder = theirs;
    }
    for (size_t i = 0; i < roots->count; i++)
        reply_free(&replies[i]);
    return shared;
}

agent_list agents_recording_to(const agent_list *all, const char *folder, double timeout_seconds)
{
    AUTO_FREE struct reply *replies = ask_status(all, timeout_seconds);
    agent_list writers = {0};
    for (size_t i = 0; i < all->count; i++) {
        AUTO_FREE char *theirs = realpath(reply_text(&replies[i], "dir"), NULL);
        if (theirs && strcmp(theirs, folder) == 0)
            agents_add(&writers, &all->items[i]);
        reply_free(&replies[i]);
    }
    return writers;
}

/* The processes with that name, or any, that have no such ancestor. */
static agent_list topmost(const agent_list *all, const char *name, bool foreign_too)
{
    agent_list roots = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct agent *agent = &all->items[i];
        if ((agent->foreign && !foreign_too) || (name && !process_is_named(agent->pid, name)))
            continue;
        agents_add(&roots, agent);
        while (i + 1 < all->count && all->items[i + 1].depth > agent->depth)
            i++;
    }
    return roots;
}

static int list_choices(const agent_list *roots)
{
    fail("there are several profiled process trees; choose one:");
    for (size_t i = 0; i < roots->count; i++)
        fprintf(stderr, "  -p %-8d %s\n", roots->items[i].pid, roots->items[i].name);
    return -1;
}

static int find_by_name(const agent_list *all, const char *name, agent_list *roots)
{
    /* Root sees every user's processes, and means its own if it has any. */
    *roots = topmost(all, name, name != NULL);
    if (roots->count == 0)
        *roots = topmost(all, name, true);
    if (roots->count == 0 && name)
        return fail("no profiled process is named \"%s\"; see \"profctl list\"", name);
    if (roots->count == 0)
        return fail("no profiled process is running; launch one with \"profctl run\", or use "
                    "\"profctl attach PID\"");
    return roots->count == 1 || share_a_recording(roots) ? 0 : list_choices(roots);
}

/* The pid may be that of a wrapper without the agent, such as sudo or "profctl run" itself. */
static int find_by_pid(const agent_list *all, const struct selector *selector, agent_list *roots)
{
    pid_t pid = selector->pid;
    CLEANUP(agents_free) agent_list below = agents_below(all, &pid, 1);
    *roots = topmost(&below, NULL, true);
    if (agents_get(roots, pid) || (roots->count == 1 && !selector->only))
        return 0;
    if (process_gone(pid))
        return fail("there is no process %d; see \"profctl list\"", pid);
    return fail("process %d has no agent that this user can reach; launch it with \"profctl run\", "
                "use \"profctl attach %d\", or see \"profctl list\"",
                pid, pid);
}

/* Names the tree that a process was born in, by an id that begins with its root's pid. It is "" for
 * an idle agent, which publishes no state. */
static const char *origin_of(const struct agent *agent)
{
    static const char key[] = " origin=";
    char state[PATH_MAX] = "";
    AUTO_FREE char *path =
        xformat("%.*s" RUNTIME_STATE_SUFFIX,
                (int)(strlen(agent->socket) - strlen(RUNTIME_SOCKET_SUFFIX)), agent->socket);
    const char *at = readlink(path, state, sizeof(state) - 1) > 0 ? strstr(state, key) : NULL;
    return at ? intern_span(at + strlen(key), strcspn(at + strlen(key), " ")) : intern("");
}

/* An orphan is no longer below the root of its tree in /proc, but its costs are still the tree's.
 */
static void add_orphans(struct target *target, const agent_list *all)
{
    const char *origin = origin_of(&target->agents.items[0]);
    bool is_root = strtol(origin, NULL, 10) == target->agents.items[0].pid;
    target->is_partial = false;
    for (size_t i = 0; origin[0] && i < all->count; i++) {
        if (agents_get(&target->agents, all->items[i].pid) || origin_of(&all->items[i]) != origin)
            continue;
        if (is_root)
            agents_add(&target->agents, &all->items[i]);
        else
            target->is_partial = true;
    }
}

static size_t add_descendants(struct target *target, const agent_list *all)
{
    size_t known = target->agents.count;
    AUTO_FREE pid_t *pids = xcalloc(known, sizeof(*pids));
    for (size_t i = 0; i < known; i++)
        pids[i] = target->agents.items[i].pid;
    CLEANUP(agents_free) agent_list below = agents_below(all, pids, known);
    for (size_t i = 0; i < below.count; i++)
        if (!agents_get(&target->agents, below.items[i].pid))
            agents_add(&target->agents, &below.items[i]);
    add_orphans(target, all);
    return target->agents.count - known;
}

int target_find(const struct selector *selector, struct target *target)
{
    *target = (struct target){.selector = *selector};
    CLEANUP(agents_free) agent_list all = agents_find();
    if ((selector->pid ? find_by_pid(&all, selector, &target->agents)
                       : find_by_name(&all, selector->name, &target->agents)) != 0) {
        target_free(target);
        return -1;
    }
    for (size_t i = 0; i < target->agents.count; i++) {
        target->agents.items[i].parent = 0;
        target->agents.items[i].depth = 0;
    }
    if (!selector->only)
        add_descendants(target, &all);
    return 0;
}

void target_free(struct target *target)
{
    agents_free(&target->agents);
}

static bool may_get_an_agent(pid_t pid)
{
    struct process process;
    return pid != getpid() && process_read(pid, &process) &&
           process.age_seconds < NEW_CHILD_SECONDS && process_busy(pid);
}

/* A child that was forked just before a verb has its parent's old state, and may not have run far
 * enough to listen. So this waits for those, and then finds every agent. */
static agent_list find_with_new_children(const agent_list *parents)
{
    AUTO_FREE_ITEMS pid_list children = {0};
    for (size_t i = 0; i < parents->count; i++)
        process_children(parents->items[i].pid, &children);
    CLEANUP(agents_free) agent_list known = agents_find();
    for (size_t i = 0; i < children.count; i++) {
        while (!agents_get(&known, children.items[i]) && may_get_an_agent(children.items[i])) {
            usleep(NEW_CHILD_POLL_MICROSECONDS);
            agents_free(&known);
            known = agents_find();
        }
    }
    return agents_find();
}

/* Adds the descendants that have appeared since, and returns how many. They come last. */
static size_t target_grow(struct target *target)
{
    if (target->selector.only)
        return 0;
    CLEANUP(agents_free) agent_list all = find_with_new_children(&target->agents);
    return add_descendants(target, &all);
}

void target_refresh(struct target *target)
{
    CLEANUP(agents_free) agent_list all = agents_find();
    CLEANUP(agents_free) agent_list before = target->agents;
    target->agents = (agent_list){0};
    for (size_t i = 0; i < before.count; i++)
        if (i == 0 || agents_get(&all, before.items[i].pid))
            agents_add(&target->agents, &before.items[i]);
    if (!target->selector.only)
        add_descendants(target, &all);
}

/* A process that was forked after its parent carried the request out is in the new state. */
static bool inherited_the_result(const struct reply *reply)
{
    const char *code = reply_text(reply, "code");
    return strcmp(code, CODE_RUNNING) == 0 || strcmp(code, CODE_NOT_RUNNING) == 0 ||
           strcmp(code, CODE_NOTHING) == 0;
}

/* The processes that did not carry a request out. */
struct absences {
    size_t count;
    const char *unanswered; /* the pids of those that are still there, as in "12,345" */
    uint32_t witness;       /* the position of one that did, or NONE */
};

static void add_unanswered(struct absences *absences, pid_t pid)
{
    absences->unanswered =
        intern_format("%s%s%d", absences->unanswered, absences->unanswered[0] ? "," : "", pid);
}

static int send_from(struct target *target, size_t first, const char *request, reply_list *served,
                     struct absences *absences)
{
    const struct agent *agents = target->agents.items + first;
    size_t count = target->agents.count - first;
    AUTO_FREE struct reply *replies = xcalloc(count, sizeof(*replies));
    agents_ask(agents, count, request, target->selector.timeout_seconds, replies);

    int result = 0;
    for (size_t i = 0; i < count; i++) {
        if (!replies[i].error) {
            VECTOR_PUSH(*served, replies[i]);
            absences->witness = absences->witness == NONE ? first + i : absences->witness;
            continue;
        }
        absences->count += !inherited_the_result(&replies[i]);
        if (!replies[i].gone && !inherited_the_result(&replies[i]))
            add_unanswered(absences, agents[i].pid);
        bool excused =
            replies[i].gone ? first + i > 0 : first > 0 && inherited_the_result(&replies[i]);
        if (!excused)
            result = reply_report(&agents[i], &replies[i]);
        reply_free(&replies[i]);
    }
    return result;
}

/* The map of a set-user-ID program can't be read, and that of a process that is ending is empty. */
static bool runs_without_agent(pid_t pid)
{
    AUTO_CLOSE FILE *maps = process_open(pid, "maps");
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    if (!maps)
        return errno == EACCES && !process_gone(pid);
    return getdelim(&text, &size, '\0', maps) > 0 && !strstr(text, "/libprofagent");
}

/* Such a child writes no line when it ends, so only this tells which phases lack its costs. */
static void note_children_without_agent(const struct target *target, struct absences *absences)
{
    AUTO_FREE_ITEMS pid_list children = {0};
    for (size_t i = 0; i < target->agents.count; i++)
        process_children(target->agents.items[i].pid, &children);
    for (size_t i = 0; i < children.count && strlen(absences->unanswered) < PID_LIST_MAX; i++) {
        pid_t child = children.items[i];
        if (child != getpid() && !agents_get(&target->agents, child) && runs_without_agent(child)) {
            absences->count++;
            add_unanswered(absences, child);
        }
    }
}

/* A process that exits during a verb may write its last line after the others have written theirs.
 * This line tells a reader that it still belongs to their phase. An older agent refuses it. */
static void record_absences(const struct target *target, const char *token,
                            const struct absences *absences)
{
    if (absences->count == 0 || absences->witness == NONE)
        return;
    AUTO_FREE char *request = xformat("absent phase=%s", token);
    request_add(&request, "unanswered", absences->unanswered[0] ? absences->unanswered : NULL);
    for (size_t i = absences->witness; i < target->agents.count; i++) {
        struct reply reply;
        agents_ask(&target->agents.items[i], 1, request, STATUS_SECONDS, &reply);
        bool is_gone = reply.gone;
        reply_free(&reply);
        if (!is_gone)
            break;
    }
}

static int send_to_all(struct target *target, const char *request, reply_list *served,
                       struct absences *absences)
{
    int result = send_from(target, 0, request, served, absences);
    for (int round = 0; round < CATCH_UP_ROUNDS && served->count; round++) {
        size_t known = target->agents.count;
        if (target_grow(target) == 0)
            break;
        if (send_from(target, known, request, served, absences) != 0)
            result = -1;
    }
    return result;
}

int target_send(struct target *target, const char *request, reply_list *served)
{
    static const char key[] = " phase=";
    struct absences absences = {0, "", NONE};
    const char *at = strstr(request, key);
    if (!at)
        return send_to_all(target, request, served, &absences);
    int length = (int)strcspn(at += strlen(key), " ");
    bool is_partial = target->selector.only || target->is_partial;
    const char *token =
        intern_format("%.*s%s", length, at, is_partial ? RECORDING_TOKEN_PARTIAL : "");
    AUTO_FREE char *marked = xformat("%.*s%s%s", (int)(at - request), request, token, at + length);
    int result = send_to_all(target, marked, served, &absences);
    if (!target->selector.only)
        note_children_without_agent(target, &absences);
    record_absences(target, token, &absences);
    return result;
}

void replies_free(reply_list *replies)
{
    for (size_t i = 0; i < replies->count; i++)
        reply_free(&replies->items[i]);
    free(replies->items);
    *replies = (reply_list){0};
}
