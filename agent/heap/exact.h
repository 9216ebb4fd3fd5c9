/* Exact mode: every allocation is counted, and every live block is in the shadow table. */
#pragma once

#include "heap/allocator.h"

extern HIDDEN const struct hot_calls exact_calls;

/* Returns the site that it charged, or SITE_NONE. */
uint32_t exact_allocated(void *block, size_t size, struct caller caller);
