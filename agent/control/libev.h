/* libev, opened privately: linked, it would bring libevent's names into the program.
 *
 * The program may use the same copy, so nothing global in it may be changed: no allocator, no
 * default loop, no signal watchers.
 */
#pragma once

#include <ev.h>

#include "util/failure.h"

#define LIBEV_FUNCTIONS(X) \
    X(loop_new)            \
    X(run) X(set_loop_release_cb) X(io_start) X(io_stop) X(timer_start) X(timer_stop) X(now_update)

#define LIBEV_MEMBER(name) __typeof__ (&ev_##name)(name);
extern struct libev {
    LIBEV_FUNCTIONS(LIBEV_MEMBER)
} libev;

/* Needs the command lock. */
bool libev_load(struct failure *failure);
