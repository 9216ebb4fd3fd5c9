/* The one lock for the tables that hooks fill: the rules, the stacks, and the profilers' own. */
#pragma once

#include <stdbool.h>

/* Readies the rules and the stack table, unless that was done. False if there is no memory. */
bool tables_begin(void);

/* In the child of a fork: empties both, since the fork may have interrupted a change. */
void tables_after_fork(void);

/* Guards additions; readers take no lock. It nests, and is a slow path: signals are blocked under
 * it. It fails where waiting might never end: if the holder has crashed, and in the child of a fork
 * before tables_after_fork(). */
bool tables_lock(void);
void tables_unlock(void);
