#include "base/lines.h"

#include <string.h>

#include "base/intern.h"
#include "base/progress.h"

struct lines lines_of(const char *name, char *data, size_t *size)
{
    char *to = memchr(data, '\r', *size);
    if (to) {
        for (const char *from = to; from < data + *size; from++)
            if (*from != '\r' || from[1] != '\n')
                *to++ = *from == '\r' ? '\n' : *from;
        *to = '\0';
        *size = to - data;
    }
    const char *after_mark = span_after(data, data + *size, "\xef\xbb\xbf");
    return (struct lines){name, after_mark ? after_mark : data, data + *size, .number = 0};
}

bool lines_next_or_comment(struct lines *lines)
{
    while (lines->next < lines->end) {
        const char *start = lines->next;
        const char *end = memchr(start, '\n', lines->end - start);
        lines->next = end ? end + 1 : lines->end;
        lines->line_end = trim_blanks(start, end ? end : lines->end);
        lines->line = skip_blanks(start, lines->line_end);
        lines->indent = start;
        if (++lines->number % 4096 == 0)
            progress_update("parsing", 0, 0);
        if (lines->line < lines->line_end)
            return true;
    }
    return false;
}

bool lines_next(struct lines *lines)
{
    while (lines_next_or_comment(lines))
        if (lines->line[0] != '#')
            return true;
    return false;
}

int lines_fail(const struct lines *lines, const char *format, ...)
{
    const char *cause = intern_printable(INTERN_ARGUMENTS(format));
    return fail("%s: line %zu: %s", lines->name, lines->number, cause);
}

const char *span_after(const char *at, const char *end, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(end - at) >= length && memcmp(at, prefix, length) == 0 ? at + length : NULL;
}
