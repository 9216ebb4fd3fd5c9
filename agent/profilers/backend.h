/* What every profiler implements. The rest of the agent reaches profilers in no other way.
 *
 * Unless a member says otherwise, it is called under the command lock, inside self_enter(). Most
 * calls come on the control thread; those for start-up, exit, exec and fork come on a thread of the
 * program's, perhaps in a signal handler. So save() and reset() must not call malloc or stdio.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "output/span.h"
#include "util/failure.h"
#include "util/options.h"

/* When a backend starts without having been named. */
enum backend_kind {
    BACKEND_ON_REQUEST, /* never */
    BACKEND_DEFAULT,    /* if none was ever selected */
    BACKEND_PREFERRED,  /* the same, but alone, wherever it is available */
    BACKEND_COMPANION,  /* whenever another runs; users can't name it */
};

/* Sums over all threads since tracking first started; dump and zero don't reset them. */
struct heap_levels {
    uint64_t allocs, bytes;
    uint64_t live_bytes;
    bool are_estimates;
};

enum { BACKEND_OPTIONS_MAX = 4 };

typedef int action_setter(int signal, const struct sigaction *action, struct sigaction *old);
typedef sighandler_t signal_setter(int signal, sighandler_t handler);

struct backend {
    const char *name;
    const char *left_out; /* if set, configure left it out: the reason; it has no functions */
    enum backend_kind kind;
    const char *needs; /* another backend that starts with it, or NULL */
    bool can_peek;
    bool counts_sleep; /* its costs grow while the program doesn't run */

    /* The keys that "start" takes for it. Children inherit the first, whose default is in the
     * variable `setting`. */
    const char *options[BACKEND_OPTIONS_MAX];
    const char *setting;

    /* Whether start() can work in this process. Cheap, and loads nothing. */
    bool (*probe)(struct failure *why_not);
    bool (*start)(const struct options *options, struct failure *failure);

    /* Keeps the costs. A backend that can keep them only on disk adds a part to the span. */
    bool (*stop)(struct span *span, struct failure *failure);

    /* Writes the span so far, running or not. It forgets nothing, so that a dump that fails in
     * any backend loses nothing. */
    bool (*save)(struct span *span, struct failure *failure);

    /* Begins a new span: after every backend has saved (the costs since then carry over), or for
     * zero (nothing does). */
    void (*reset)(bool saved);

    /* The rest may be NULL, and are called whether or not the backend runs. */
    void (*load)(void);        /* once, as the agent loads: copy settings; keep it cheap */
    void (*before_main)(void); /* once a preloaded agent has started its profilers */
    bool (*patch)(const struct options *options, struct failure *failure); /* see patching.h */
    void (*status)(struct text *json); /* appends members to the backend's status object */
    const char *(*gave_up)(void);      /* why it stopped by itself, or NULL; it is still saved */
    uint64_t (*tick)(uint64_t now); /* does periodic work; returns when it is next due, or NEVER */
    void (*mark)(const char *label);
    bool (*read_levels)(struct heap_levels *levels);          /* false unless it is running */
    void (*wake_at_live)(uint64_t bytes, bool (*wake)(void)); /* calls it once, on any thread */
    void (*attach)(void); /* before the program's calls are redirected to the hooks */
    void (*detach)(void); /* undoes the backend's own redirections */
    void (*leave)(void);  /* the program goes on, but may forbid the hooks' system calls */
    void (*before_fork)(void);
    void (*after_fork)(bool in_child); /* the child keeps running, with no costs of its own yet */
    void (*before_exec)(void);
    void (*after_failed_exec)(void);
    void (*before_user_change)(uid_t user); /* the effective user to be */
    void (*after_user_change)(void);        /* whether or not it worked */

    /* These come on any thread, without the lock, and must keep errno. */
    void (*before_new_thread)(uint32_t record, const pthread_attr_t *attributes);
    void (*after_new_thread)(uint32_t record, bool runs); /* on that thread, if it runs */
    void (*thread_started)(void);
    void (*thread_ending)(void);
    void (*before_cancel)(void);
    void (*agent_work)(bool begins); /* the thread turns to the agent's work, or back */
    void (*before_unload)(void);     /* of a library */
    void (*pool_allocated)(void *block, size_t size); /* called directly by the program */
    void (*pool_freed)(void *block);

    /* Set a disposition in the kernel, by way of `set`, which is sigaction(), or signal() or its
     * like. At most one backend has them. */
    int (*wrap_sigaction)(action_setter *set, int signal, const struct sigaction *action,
                          struct sigaction *old);
    sighandler_t (*wrap_signal)(signal_setter *set, int signal, sighandler_t handler);
};
