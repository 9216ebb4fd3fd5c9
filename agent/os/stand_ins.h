/* Stand-ins for the hooked functions that an older glibc lacks. */
#pragma once

/* Never NULL: for a function with no stand-in of its own, one that fails with ENOSYS. */
void *stand_in_for(const char *symbol);
