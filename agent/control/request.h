/* The text of a request: a verb, then key=value words whose values are percent-encoded. */
#pragma once

#include "util/failure.h"
#include "util/options.h"
#include "util/text.h"

struct request {
    const char *verb;
    struct options options;
};

/* Parses a line without its newline, in place: the request points into it. The byte after the
 * line must be writable. */
bool request_parse(char *line, size_t length, struct request *request, struct failure *failure);

/* Appends a word that request_parse() reads back as this key and value. */
void request_add(struct text *line, const char *key, const char *value);
