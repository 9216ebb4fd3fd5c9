/* The values that are handed on to the agent. The client checks them, so that a mistake is refused
 * before a launch. */
#pragma once

#include "cmd/command.h"

extern const struct range heap_mode_range, cpu_rate_range;

/* A value within heap_mode_range in the form that the agent reads, or NULL for NULL. Interned. */
const char *heap_mode_setting(const char *mode);

/* The same for a number, or NULL for 0. */
const char *number_setting(double number, const char *suffix);
