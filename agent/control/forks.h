/* Following a fork. The child becomes a process image of its own, with its own socket and control
 * thread, the same recording and running profilers, and no costs yet. */
#pragma once

/* Registers the handlers, unless it has done so. */
void forks_follow(void);

/* The handlers, for the calls that don't run them. They keep errno. */
void forks_before(void);
void forks_after_in_parent(void);
void forks_after_in_child(void);

/* A handler that was registered before the agent's runs earlier in the child, and may start a
 * thread. This does the agent's part first, since that needs the child to have only one. */
void forks_catch_up(void);

/* Around daemon(), whose parent exits past every hook as soon as it has forked. */
void forks_before_daemon(void);
void forks_after_daemon(void);
