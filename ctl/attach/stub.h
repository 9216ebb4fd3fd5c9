/* The code that profctl copies into the process, and the mailbox that it works from.
 *
 * The stub is the start routine of a new thread. It needs no tracer, so whatever becomes of
 * profctl, it runs to its end:
 *
 *     pthread_detach(box->thread);
 *     if ((agent = dlopen(box->agent, RTLD_NOW)) && (entry = dlsym(agent, box->entry)))
 *         box->error = entry(box->request);
 *     else
 *         box->error = dlerror();
 *     box->done = 1;
 *     while (!box->seen)
 *         if (usleep(STUB_NAP), --box->patience == 0)
 *             return;
 *     return munmap(box->base, box->size);    // a tail call, since it unmaps the stub too
 */
#pragma once

#define STUB_RTLD_NOW 2
#define STUB_NAP 1000

#define BOX_DETACH 0
#define BOX_DLOPEN 8
#define BOX_DLSYM 16
#define BOX_DLERROR 24
#define BOX_USLEEP 32
#define BOX_MUNMAP 40
#define BOX_THREAD 48
#define BOX_AGENT 56
#define BOX_ENTRY 64
#define BOX_REQUEST 72
#define BOX_BASE 80
#define BOX_SIZE 88
#define BOX_PATIENCE 96
#define BOX_ERROR 104
#define BOX_DONE 112
#define BOX_SEEN 120

#ifndef __ASSEMBLER__
#include <stddef.h>
#include <stdint.h>

/* Addresses are the target's. */
struct mailbox {
    uint64_t pthread_detach, dlopen, dlsym, dlerror, usleep, munmap;
    uint64_t thread;
    uint64_t agent, entry, request;
    uint64_t base, size;
    uint64_t patience;
    uint64_t error, done, seen;
};

_Static_assert(offsetof(struct mailbox, thread) == BOX_THREAD, "the stub's offsets");
_Static_assert(offsetof(struct mailbox, seen) == BOX_SEEN, "the stub's offsets");

extern const char stub_start[], stub_end[];
#endif
