/* Ticks that the running thread can't take.
 *
 * libc blocks every signal while it starts or ends a thread. A tick at that moment goes to the
 * thread that took the last stray signal, at first the main one, and ends its sleep with EINTR. The
 * kernel moves on to the next thread only when that one blocks the signal. So one SIGPROF, sent
 * while the main thread blocks it, leads all later strays to the control thread, which comes next.
 *
 * That is done before the program's first thread. If sampling starts later than that, there is no
 * safe moment on the main thread until the first stray has reached it.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* In the handler, for each tick. */
void strays_notice(const void *context);

/* Whether a SIGPROF is the one that was sent for this. */
bool strays_is_decoy(const siginfo_t *info);

void strays_after_fork(void);
