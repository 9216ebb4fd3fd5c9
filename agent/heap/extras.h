/* Hooks for the entry points that an allocator has beside the C library's. */
#pragma once

#include "heap/allocator.h"

/* Returns the hook for a symbol, which from now on calls `original`; or NULL if it needs none. */
void *extras_hook(const char *symbol, void *original);
