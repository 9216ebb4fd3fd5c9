/* Reading /proc. All of it is safe in a signal handler, and none of it is a cancellation point. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/text.h"

enum { PROC_LINE_MAX = 192 };

/* For brief use: the program's close and dup2 wait until proc_close(), which takes -1 too. */
int proc_open(const char *path);
void proc_close(int fd);

/* Reads the start of a file. With a slot, the file stays open in it for the next call. */
bool proc_read_line(const char *path, int *slot, char line[PROC_LINE_MAX]);
uint64_t proc_second_number(const char *line);

/* Reads the start of /proc/PID/NAME as a string, which is empty on failure. */
void proc_read_start(pid_t pid, const char *name, char *content, size_t size);

/* A field of /proc/PID/stat after the name, by its number in proc(5). Returns `word`, which is
 * empty on failure. */
const char *proc_stat_field(pid_t pid, int number, char *word, size_t size);

/* Appends a whole file. */
bool proc_read_file(const char *path, struct text *text);

/* In bytes, or 0. The file stays open in the slot. */
uint64_t proc_resident(int *slot);
