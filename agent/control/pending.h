/* Weak declarations of the parts that may be missing from the link. */
#pragma once

#include <signal.h>

#include "attach/attach.h"
#include "base/backend.h"
#include "callgrind/callgrind.h"
#include "cpu/cpu.h"
#include "heap/heap.h"
#include "timeline/timeline.h"

#pragma weak timeline_backend
#pragma weak timeline_tick
#pragma weak timeline_mark
#pragma weak timeline_thread_started
#pragma weak timeline_thread_ending
