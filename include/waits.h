/* What a wall profile says that a thread was doing. */
#pragma once

#include <strings.h>

/* The first two are not asleep. */
#define WAIT_REASONS(X)       \
    X(RUNNING, "running")     \
    X(READY, "ready")         \
    X(LOCK, "lock")           \
    X(CONDITION, "condition") \
    X(DISK, "disk")           \
    X(NETWORK, "network")     \
    X(PIPE, "pipe")           \
    X(POLL, "poll")           \
    X(SLEEP, "sleep")         \
    X(CHILD, "child")         \
    X(OTHER, "other")

#define WAIT_REASON_CONSTANT(constant, name) REASON_##constant,
#define WAIT_REASON_NAME(constant, name) name,

enum wait_reason { WAIT_REASONS(WAIT_REASON_CONSTANT) REASON_COUNT };

static inline const char *wait_reason_name(enum wait_reason reason)
{
    static const char *const names[] = {WAIT_REASONS(WAIT_REASON_NAME)};
    return names[reason];
}

/* REASON_COUNT if there is none of that name. */
static inline enum wait_reason wait_reason_named(const char *name)
{
    enum wait_reason reason = 0;
    while (reason < REASON_COUNT && strcasecmp(wait_reason_name(reason), name) != 0)
        reason++;
    return reason;
}
