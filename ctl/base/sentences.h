/* A list of sentences for the user, such as a report's notes. It holds each sentence once. */
#pragma once

#include "base/intern.h"

/* Zero it to begin with, and free its items at the end. */
struct sentences {
    const char **items; /* interned */
    size_t count, capacity;
    bool brief;           /* it is for people, who get only the caveats that change the reading */
    bool without_unnamed; /* leave out what concerns code with no name */
};

void sentences_add(struct sentences *sentences, const char *format, ...) PRINTF_LIKE(2, 3);
