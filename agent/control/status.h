/* The reply to "status". */
#pragma once

#include "util/text.h"

void status_describe(struct text *json);
