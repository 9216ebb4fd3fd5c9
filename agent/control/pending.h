/* Weak declarations of the parts that may be missing from the link. */
#pragma once

#include <signal.h>

#include "attach/attach.h"
#include "base/backend.h"
#include "heap/heap.h"
#include "timeline/timeline.h"

#pragma weak cpu_backend
#pragma weak callgrind_backend
#pragma weak timeline_backend
#pragma weak timeline_tick
#pragma weak timeline_mark
#pragma weak timeline_thread_started
#pragma weak timeline_thread_ending
__attribute__((weak)) bool cpu_sigaction(const struct sigaction *action, struct sigaction *old);
__attribute__((weak)) void cpu_tend_control_thread(void);
__attribute__((weak)) void cpu_spare_signal(sigset_t *set);
