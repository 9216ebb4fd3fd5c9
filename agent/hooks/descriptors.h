/* The guard's side of the hooks for descriptors, for a program that calls syscall() instead. */
#pragma once

#include <stdbool.h>

/* True, with errno set as for a number that isn't open, if the descriptor is the agent's. */
bool refuse_as_closed(int fd);

int close_around_guarded(unsigned first, unsigned last, int flags);
