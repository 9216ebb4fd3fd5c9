/* Whether a stopped thread may be made to create another.
 *
 * pthread_create allocates, and takes locks of the loader's and of libc's. So the thread's stack
 * must show that it is inside none of the three, or is only waiting there for the outside world.
 */
#pragma once

#include "attach/address_space.h"
#include "attach/tracee.h"

bool is_safe_point(const struct address_space *space, const struct tracee *tracee);
