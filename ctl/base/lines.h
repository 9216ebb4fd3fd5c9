/* Text line by line, whatever system saved it. A line is a span, and does not end in NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/message.h"

struct lines {
    const char *name;
    const char *next, *end;
    const char *line, *line_end; /* without blanks at either end */
    const char *indent;          /* where its leading blanks begin */
    size_t number;
};

/* Turns all line ends into "\n", in place, which may lower *size. Passes over a byte order mark. */
struct lines lines_of(const char *name, char *data, size_t *size);

/* Steps to the next line that is neither blank nor a "#" comment. */
bool lines_next(struct lines *lines);
bool lines_next_or_comment(struct lines *lines);

/* Reports a fault in the current line, and returns -1. */
int lines_fail(const struct lines *lines, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && is_blank(*at))
        at++;
    return at;
}

static inline const char *skip_word(const char *at, const char *end)
{
    while (at < end && !is_blank(*at))
        at++;
    return at;
}

static inline const char *trim_blanks(const char *start, const char *end)
{
    while (end > start && is_blank(end[-1]))
        end--;
    return end;
}

/* If the span starts with the prefix, returns what follows it; otherwise NULL. */
const char *span_after(const char *at, const char *end, const char *prefix);
