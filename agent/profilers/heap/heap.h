/* What other profilers may ask of the heap tracker. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profilers/backend.h"

/* Cheap enough to call many times a second. False if the tracker isn't running. */
bool heap_read_levels(struct heap_levels *levels);

bool heap_is_sampling(void);
bool heap_uses_glibc(void);

/* Visits the known live blocks of 128 KiB or more. The visitor must not allocate. */
void heap_each_large_block(void (*visit)(uintptr_t address, uint64_t size, void *context),
                           void *context);

/* Whether the tracker has ever run. */
bool heap_has_begun(void);
