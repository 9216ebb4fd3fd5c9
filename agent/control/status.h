/* The reply to "status". */
#pragma once

#include "base/text.h"

void status_describe(struct text *json);
