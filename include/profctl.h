/* profctl.h: control the profctl agent from inside a program. See profctl(3).
 *
 * There is nothing to link. Each call returns 0 or a negative errno value, and leaves errno alone.
 * Without the agent, it does nothing and returns -ENOSYS.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef PROFCTL_H
#define PROFCTL_H

#include <errno.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names that end in an underscore are not for the program's use.
 *
 * The agent is found by asking confstr() for a setting that the C library doesn't have. The agent
 * stands in front of that function, whether it was preloaded or attached, and answers with its
 * entry points. They may only be added to, at the end.
 */
#define PROFCTL_SETTING_ 0x70726f66

struct profctl_agent_ {
    int (*command)(const char *verb, const char *key, const char *value);
    void (*pool_alloc)(void *block, size_t size);
    void (*pool_free)(void *block);
};

extern size_t profctl_confstr_(int setting, char *answer, size_t size) __asm__("confstr");

/* Inlined even without optimization, so that a pool's stacks begin in the program's function. */
#define PROFCTL_INLINE_ static __inline__ __attribute__((always_inline, artificial, unused))

PROFCTL_INLINE_ int profctl_find_(struct profctl_agent_ *agent)
{
    int saved_errno = errno;
    size_t size = profctl_confstr_(PROFCTL_SETTING_, (char *)agent, sizeof(*agent));
    errno = saved_errno;
    return size >= sizeof(*agent);
}

PROFCTL_INLINE_ int profctl_command_(const char *verb, const char *key, const char *value)
{
    struct profctl_agent_ agent;
    return profctl_find_(&agent) ? agent.command(verb, key, value) : -ENOSYS;
}

/* Returns 0 if the agent is there. */
PROFCTL_INLINE_ int profctl_status(void)
{
    return profctl_command_("status", NULL, NULL);
}

/* `profilers` is a list such as "heap,cpu", or NULL for those selected or running. */
PROFCTL_INLINE_ int profctl_start(const char *profilers)
{
    return profctl_command_("start", "profilers", profilers);
}

PROFCTL_INLINE_ int profctl_stop(const char *profilers)
{
    return profctl_command_("stop", "profilers", profilers);
}

/* Ends a phase. The label may be NULL. */
PROFCTL_INLINE_ int profctl_dump(const char *label)
{
    return profctl_command_("dump", "label", label);
}

/* Puts the phase so far on disk, and doesn't end it. */
PROFCTL_INLINE_ int profctl_flush(void)
{
    return profctl_command_("flush", NULL, NULL);
}

/* Discards the phase so far. */
PROFCTL_INLINE_ int profctl_zero(void)
{
    return profctl_command_("zero", NULL, NULL);
}

/* Puts a named moment on the timeline. */
PROFCTL_INLINE_ int profctl_mark(const char *label)
{
    return profctl_command_("mark", "label", label);
}

/* Counts a block from the program's own pool as an allocation. */
PROFCTL_INLINE_ int profctl_pool_alloc(void *block, size_t size)
{
    struct profctl_agent_ agent;
    if (!profctl_find_(&agent))
        return -ENOSYS;
    agent.pool_alloc(block, size);
    return 0;
}

/* Call it before the block can be handed out again. */
PROFCTL_INLINE_ int profctl_pool_free(void *block)
{
    struct profctl_agent_ agent;
    if (!profctl_find_(&agent))
        return -ENOSYS;
    agent.pool_free(block);
    return 0;
}

#ifdef __cplusplus
}
#endif

#endif
