/* A line of progress on standard error, for work that turns out to be slow.
 *
 * Nothing shows unless standard error is a terminal and a second has passed since the first
 * update, so loops report their position without asking whether it matters.
 */
#pragma once

#include <stdint.h>

/* `what` is fixed text such as "naming functions"; a `total` of 0 means unknown. It costs a few
 * nanoseconds when it draws nothing. */
void progress_update(const char *what, uint64_t done, uint64_t total);

/* Erases the line. Call it before anything else is printed. */
void progress_clear(void);
