/* Keeps the module list and the unwind rules in step with the libraries that the program closes. */
#pragma once

/* Also catches the dlclose that dlsym, or a module opened with RTLD_DEEPBIND, finds in the C
 * library itself. Call it once, after rebind_agent_to_libc(). */
void libraries_hook_libc(void);
