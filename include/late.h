/* How profctl starts an agent that it has loaded into a running process.
 *
 * It calls LATE_ENTRY on a thread of its own, with a request in the process's memory. The process
 * keeps the first agent that it was given, so the request may only grow at its end.
 */
#pragma once

#include <stdint.h>

#define LATE_ENTRY "profagent_attach"

/* These exist nowhere. In a container, profctl answers the entry's thread when it opens them. */
#define LATE_AGENT "/.profctl/libprofagent.so"
#define LATE_RECORDING "/.profctl/recording"

enum { LATE_PATH_MAX = 4096, LATE_ID_MAX = 32 };

/* What a user namespace shows for every user that it doesn't map, by the kernel's default. */
enum { OVERFLOW_UID = 65534 };

struct late_request {
    uint32_t size;                   /* of this structure */
    uint32_t abandoned;              /* profctl gave up waiting for the loader: do nothing */
    char runtime_dir[LATE_PATH_MAX]; /* absolute, or empty for the default */
    char dir[LATE_PATH_MAX];         /* the same, for the recording */
    /* Both paths are the host's, and only names. The socket is abstract, and the recording is what
     * LATE_RECORDING opens. */
    uint32_t in_container;
    int32_t host_pid; /* of a process in a container */
    /* Unmapped users can't reach the container's abstract addresses, or there are no such users. */
    uint32_t no_unmapped_peers;
    char parent[LATE_ID_MAX]; /* the id of its parent, if that has the same recording; else empty */
};

/* Returns NULL once the agent answers on its socket, or else the cause as a sentence. */
const char *profagent_attach(const struct late_request *request);
