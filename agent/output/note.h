/* Telling the user of a fault that no client is waiting to hear of. */
#pragma once

#include "util/text.h"

/* Keeps a sentence for the "notes" of status. The last few are kept. Needs the command lock. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, and prints it if standard error is still the file that it was at start-up. Only for
 * when something that the user asked for is lost. */
void note_aloud(const char *format, ...) __attribute__((format(printf, 1, 2)));

void notes_load(void);

/* Adds them as elements of a JSON array. */
void notes_describe(struct text *json);
