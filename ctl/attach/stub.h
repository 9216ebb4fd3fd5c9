/* The code that profctl copies into the process, and its arguments.
 *
 * The stub is the start routine of a new thread. It needs no tracer, so whatever becomes of
 * profctl, it runs to its end:
 *
 *     pthread_detach(args->thread);
 *     if ((agent = dlopen(args->agent, RTLD_NOW)) && (entry = dlsym(agent, args->entry)))
 *         args->error = entry(args->request);
 *     else
 *         args->error = dlerror();
 *     args->done = 1;
 *     while (!args->seen)
 *         if (usleep(STUB_POLL_MICROSECONDS), --args->polls_left == 0)
 *             return;
 *     return munmap(args->base, args->size);    // a tail call, since it unmaps the stub too
 */
#pragma once

#define STUB_RTLD_NOW 2
#define STUB_POLL_MICROSECONDS 1000

#define ARG_DETACH 0
#define ARG_DLOPEN 8
#define ARG_DLSYM 16
#define ARG_DLERROR 24
#define ARG_USLEEP 32
#define ARG_MUNMAP 40
#define ARG_THREAD 48
#define ARG_AGENT 56
#define ARG_ENTRY 64
#define ARG_REQUEST 72
#define ARG_BASE 80
#define ARG_SIZE 88
#define ARG_POLLS 96
#define ARG_ERROR 104
#define ARG_DONE 112
#define ARG_SEEN 120

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

/* Addresses are the target's. */
struct stub_args {
    uint64_t pthread_detach, dlopen, dlsym, dlerror, usleep, munmap;
    uint64_t thread;
    uint64_t agent, entry, request;
    uint64_t base, size;
    uint64_t polls_left;
    uint64_t error, done, seen;
};

_Static_assert(offsetof(struct stub_args, thread) == ARG_THREAD, "the stub's offsets");
_Static_assert(offsetof(struct stub_args, seen) == ARG_SEEN, "the stub's offsets");

extern const char stub_start[], stub_end[];
#endif
