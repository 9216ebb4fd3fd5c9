/* perf.data is read through "perf script", which alone knows all its versions and symbols. */
#pragma once

#include <stdbool.h>

#include "base/file.h"

bool perf_data_is_at(const char *path);

/* Gets the text. Returns 0, or -1 with a message. */
int perf_data_read(const char *path, struct contents *contents);
