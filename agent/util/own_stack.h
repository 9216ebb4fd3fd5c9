/* Running a function on another stack. Each architecture has a file for this. */
#pragma once

#include "util/compiler.h"

/* `top` must be a multiple of 16. Unwinders find their way back to the caller's stack. Block
 * signals first: a handler of the program's, such as a garbage collector's, may expect the
 * program's stack. */
HIDDEN void own_stack_call(void *top, void (*function)(void *argument), void *argument);
