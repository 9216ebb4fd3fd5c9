/* Opening the agent's libraries without letting their names into the host's scope. */
#pragma once

/* Returns a handle for dlsym, or NULL with the cause in dlerror(). The library is never closed. */
void *library_open(const char *soname);
