/* Perf events that signal a thread after each period of its CPU time, however short.
 *
 * They fire in user mode only. That needs no privilege, and can't interrupt a system call. An event
 * has no descriptor: a mapping of one page keeps it alive, and a fork leaves that behind.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* An event stops after this many signals, the last with POLL_HUP. They queue up in a thread that
 * blocks them, and past RLIMIT_SIGPENDING the kernel would send SIGIO, which kills. */
enum { PERF_EVENT_SIGNALS = 1024 };

struct perf_request {
    pid_t tid;
    void *event; /* the result, or NULL */
};

/* Returns why some request failed, as a clause, or NULL. A thread that is gone is no failure. The
 * first event in the whole system makes the kernel wait for some 20 ms. */
const char *perf_events_open(struct perf_request *requests, size_t count, uint64_t period);

/* Takes NULL too. */
void perf_event_close(void *event);
void perf_events_after_fork(void);
