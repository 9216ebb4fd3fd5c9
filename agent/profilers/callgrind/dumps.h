/* Moving valgrind's dumps from its folder into the recording.
 *
 * Valgrind numbers its files itself, and the program or callgrind_control may ask for some too. So
 * each collection takes every dump that this process wrote during the span. One that can't be moved
 * stays where it is until the next.
 */
#pragma once

#include "output/span.h"
#include "profilers/callgrind/dump_dir.h"

/* Begins a span. Older files are left alone. */
void dumps_begin(void);

/* With `expected`, it is a failure to find none. */
bool dumps_collect(const struct dump_dir *dump_dir, struct span *span, bool expected,
                   struct failure *failure);

/* Deletes the dumps of this span that weren't collected. */
void dumps_discard(const struct dump_dir *dump_dir);

/* How much free space the next dump should find. */
uint64_t dumps_room_needed(void);
