/* libev is linked into the agent, with its names hidden: a shared copy would need the loader, bring
 * libevent's names into the program, and take its memory from malloc. */
#pragma once

#include <ev.h>

/* Replaces the last loop, if there was one. Returns NULL if there is no memory. */
struct ev_loop *libev_new_loop(void);
