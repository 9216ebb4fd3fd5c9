/* The two small files that users write: one rule a line, with "#" for comments. */
#pragma once

#include "analyze/categories.h"

/* NAME=REGEX. These return 0, or -1 with a message. */
int read_category_file(const char *path, struct category_rules *rules);

/* LeakSanitizer's "leak:PATTERN". Appends the patterns. */
int read_suppression_file(const char *path, struct word_list *patterns);
