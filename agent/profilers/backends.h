/* The table of backends. */
#pragma once

#include "profilers/backend.h"
#include "unwind/caller.h"

/* Each name stands for a struct backend NAME_backend. They save in this order, so that each counts
 * the least of the others' work. */
#define BACKENDS(X) X(callgrind) X(cpu) X(wall) X(heap) X(timeline) X(perf_map)

#define BACKEND_INDEX(name) name##_index,
enum { BACKENDS(BACKEND_INDEX) BACKEND_COUNT };

/* Ends in NULL. */
extern const struct backend *const backends[BACKEND_COUNT + 1];

/* Calls an optional member of every backend. */
#define NOTIFY_BACKENDS(member, ...)                                  \
    for (const struct backend *const *each = backends; *each; each++) \
        if ((*each)->member)                                          \
    (*each)->member(__VA_ARGS__)

/* The first backend that has an optional member, or NULL. */
#define BACKEND_WITH(member)                          \
    (__extension__({                                  \
        const struct backend *const *each = backends; \
        while (*each && !(*each)->member)             \
            each++;                                   \
        *each;                                        \
    }))

/* Has the control thread call every backend's tick() soon. Safe in a signal handler. */
void backends_request_tick(void);
uint64_t backends_tick_requests(void); /* how many there have been */
void backends_on_tick_request(bool (*wake)(void));

/* What makes the program's syscall(SYS_futex, ...) calls while a backend times them; or NULL. */
typedef long futex_function(const long words[6], struct caller caller);
futex_function *backends_futex_wrapper(void);
void backends_wrap_futex(futex_function *wrapper);

/* sigaction() and the likes of signal(), through the backend that wraps them, if there is one. */
int backends_sigaction(action_setter *set, int signal, const struct sigaction *action,
                       struct sigaction *old);
sighandler_t backends_signal(signal_setter *set, int signal, sighandler_t handler);
