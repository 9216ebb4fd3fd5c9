/* How a client finds an agent and talks to it. profctl-protocol(7) describes the messages. */
#pragma once

#define PROTOCOL_VERSION 1

/* Sockets live in $PROFCTL_RUNTIME_DIR, else in RUNTIME_DIR_DEFAULT "-" UID. A process whose user
 * doesn't own $PROFCTL_RUNTIME_DIR, as after a drop of root, uses $PROFCTL_RUNTIME_DIR "-" UID. */
#define RUNTIME_DIR_DEFAULT "/tmp/profctl"
#define RUNTIME_SOCKET_SUFFIX ".sock" /* after the pid */
#define RUNTIME_STATE_SUFFIX ".state" /* after the pid: what the programs that it runs inherit */

/* An agent that can have no folder listens on an abstract address, made of $PROFCTL_RUNTIME_DIR or
 * the default, and the process's id in the recording. */
#define RUNTIME_ABSTRACT_FORMAT "profctl:%.70s:%s"

enum {
    PROTOCOL_REQUEST_MAX = 16384, /* bytes in a line, with its newline */
    PROTOCOL_OPTIONS_MAX = 16,
    PROTOCOL_LABEL_MAX = 1024, /* bytes, once decoded */
    PROTOCOL_TOKEN_MAX = 128,
    PROTOCOL_FILE_NAME_MAX = 128,
    PROTOCOL_CLIENTS_MAX = 32,    /* one more takes the place of the one that was silent longest */
    PROTOCOL_DESCRIPTORS_MAX = 8, /* with the reply to peek */
};

/* The "code" of a reply that isn't "ok". */
#define CODE_RUNNING "running"
#define CODE_NOT_RUNNING "not-running"
#define CODE_UNAVAILABLE "unavailable"
#define CODE_NOTHING "nothing"
#define CODE_IO "io"
#define CODE_BAD_REQUEST "bad-request"

/* What the agent reads from the environment as it loads. libprofagent(7) describes each. */
#define ENV_DIR "PROFCTL_DIR"
#define ENV_START "PROFCTL_START"
#define ENV_SELECT "PROFCTL_SELECT"
#define ENV_ONLY_PROGRAMS "PROFCTL_ONLY_PROGRAMS"
#define ENV_HEAP "PROFCTL_HEAP"
#define ENV_FIND_LEAKS "PROFCTL_FIND_LEAKS"
#define ENV_POOL "PROFCTL_POOL"
#define ENV_WORK_FN "PROFCTL_WORK_FN"
#define ENV_NO_PATCHING "PROFCTL_NO_PATCHING"
#define ENV_PATCH_SOCKET "PROFCTL_PATCH_SOCKET"
#define ENV_CPU_HZ "PROFCTL_CPU_HZ"
#define ENV_CPU_WALKER "PROFCTL_CPU_WALKER"
#define ENV_SIGNALS "PROFCTL_SIGNALS"
#define ENV_EXIT_SIGNALS "PROFCTL_EXIT_SIGNALS"
#define ENV_DUMP_EVERY "PROFCTL_DUMP_EVERY"
#define ENV_DUMP_AT_LIVE "PROFCTL_DUMP_AT_LIVE"
#define ENV_TIMELINE "PROFCTL_TIMELINE"
#define ENV_RUNTIME_DIR "PROFCTL_RUNTIME_DIR"
