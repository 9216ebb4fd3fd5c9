/* Messages to the user, on standard error.
 *
 * The function that knows the cause reports it, once, and returns -1 or NULL; its callers only
 * pass the failure on. A message names the thing, the cause and, where there is one, the next step.
 */
#pragma once

#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

/* Prints "profctl: ..." and returns -1. */
int fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints "profctl: warning: ...". */
void warning(const char *format, ...) PRINTF_LIKE(1, 2);
