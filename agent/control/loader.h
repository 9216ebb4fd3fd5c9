/* The lock on the loader's list of objects, which dl_iterate_phdr takes.
 *
 * glibc leaves it locked in the child of a fork if another thread held it. Without the agent, such
 * a child goes on to exec or exit and never notices; with it, its last save would wait for ever.
 */
#pragma once

/* Call it once, before any fork. */
void loader_find_lock(void);

/* Call it in the child of a fork. */
void loader_reset_lock(void);
