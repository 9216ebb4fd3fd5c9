/* Looking at a program before it runs, to tell what the agent won't be able to do in it. */
#pragma once

/* As shells have them. */
enum { STATUS_CANNOT_EXECUTE = 126, STATUS_NOT_FOUND = 127 };

/* Searches PATH as execvp() does. Returns 0 and an allocated path, or reports the cause and returns
 * one of the statuses above. */
int program_find(const char *name, char **path);

/* Returns -1, with a message, if the loader wouldn't preload the agent into the program, or into
 * the interpreter of a script. */
int program_check_preload(const char *path, const char *agent);

/* Warns if the program has an allocator compiled in that the agent doesn't know. It reads all
 * symbols, which takes a while. */
void program_check_allocator(const char *path);
