/* The rare work of a hook, out of the way of the program's signal handlers and off its stack.
 *
 * With signals blocked, no handler can jump away or stop the thread while it holds a lock, and none
 * finds itself on the agent's stack. Faults stay unblocked, or they would kill at once. It costs
 * two system calls, and nests for nothing.
 */
#pragma once

enum { SLOW_PATH_STACK_BYTES = 64 << 10 };

/* Blocks signals, and does self_enter(). */
void slow_path_enter(void);
void slow_path_leave(void);

/* The same around a function, which runs on the thread's stack for slow paths if it has one. */
void slow_path_call(void (*function)(void *argument), void *argument);

void slow_path_set_stack(void *top);
