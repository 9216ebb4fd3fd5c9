/* Hooks for the entry points that an allocator has beside the C library's. */
#pragma once

/* Returns the hook for a symbol, which from now on calls `original`; or NULL if it needs none. */
void *allocator_hook_for(const char *symbol, void *original);
