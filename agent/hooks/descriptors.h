/* The guard's side of the hooks for descriptors, for a program that calls syscall() instead. */
#pragma once

/* Fails as for a number that isn't open, if the descriptor is the agent's. */
long close_by_syscall(int fd);

int close_around_guarded(unsigned first, unsigned last, int flags);

/* dup3(), which first moves a descriptor of the agent's out of the way. */
int replace_descriptor(int from, int to, int flags);
