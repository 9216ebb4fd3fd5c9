/* Checking the values that are handed on to the agent, so that a slip is refused before a launch.
 */
#pragma once

#include "cmd/command.h"

enum setting_kind { SETTING_HEAP, SETTING_HZ, SETTING_TIME, SETTING_SIZE };

/* Whether a flag has no value, or a good one. Reports a wrong call if not. */
bool setting_check(const struct call *call, const char *flag, enum setting_kind kind);
