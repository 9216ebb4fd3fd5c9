/* Which phases, processes and threads of an input the user means. */
#pragma once

#include "load/input.h"
#include "read/reader.h"

/* Sets the input's selected phases and processes. Returns 0, or -1 with a message. */
int scope_select(struct input *input, const struct selection *selection);

/* A filter for words that are IDs or names. */
struct id_filter scope_filter(const struct word_list *words);

/* Adds the IDs of the threads that an index line gives one of the filter's names. */
void scope_add_named_threads(struct id_filter *filter, const json_t *details);
