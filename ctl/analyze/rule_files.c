#include "analyze/rule_files.h"

#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/lines.h"

static int read_rules(const char *path,
                      int (*read_rule)(const struct lines *, const char *, void *), void *rules)
{
    struct contents contents;
    if (contents_read(path, NULL, &contents) < 0)
        return -1;
    AUTO_FREE char *data = contents.data;
    if (memchr(data, '\0', contents.size))
        return fail("%s: is not UTF-8 text", path);
    struct lines lines = lines_of(path, data, &contents.size);
    while (lines_next(&lines))
        if (read_rule(&lines, intern_span(lines.line, lines.line_end - lines.line), rules) < 0)
            return -1;
    return 0;
}

static int read_category(const struct lines *lines, const char *text, void *rules)
{
    return category_rule_add(rules, text) < 0 ? lines_fail(lines, "this is not a category") : 0;
}

static int read_suppression(const struct lines *lines, const char *text, void *context)
{
    struct word_list *patterns = context;
    const char *end = strchr(text, '\0');
    const char *colon = strncasecmp(text, "leak", 4) == 0 ? skip_blanks(text + 4, end) : end;
    if (*colon != ':' || colon + 1 == end)
        return lines_fail(lines, "expected \"leak:PATTERN\"");
    VECTOR_PUSH(*patterns, intern(skip_blanks(colon + 1, end)));
    return 0;
}

int read_category_file(const char *path, struct category_rules *rules)
{
    return read_rules(path, read_category, rules);
}

int read_suppression_file(const char *path, struct word_list *patterns)
{
    return read_rules(path, read_suppression, patterns);
}
