#include "control/request.h"

#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\r";
static const char byte_order_mark[] = "\xef\xbb\xbf";

static bool decode(char *value)
{
    char *out = value;
    for (const char *in = value; *in; in++) {
        if (*in != '%') {
            *out++ = *in;
            continue;
        }
        if (strspn(in + 1, "0123456789abcdefABCDEF") < 2 || strncmp(in, "%00", 3) == 0)
            return false;
        *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16);
        in += 2;
    }
    *out = '\0';
    return true;
}

static bool add_option(char *word, struct options *options, struct failure *failure)
{
    char *value = strchr(word, '=');
    if (!value || value == word)
        return fail_with(failure, "\"%.64s\" is not of the form key=value; write a space as %%20",
                         word);
    *value++ = '\0';
    if (option_value(options, word))
        return fail_with(failure, "\"%.64s\" is given twice", word);
    if (options->count == PROTOCOL_OPTIONS_MAX)
        return fail_with(failure, "a request has at most %d options", PROTOCOL_OPTIONS_MAX);
    if (!decode(value))
        return fail_with(failure, "in \"%.64s\", %% must be followed by two hex digits, not 00",
                         word);
    options->pairs[options->count].key = word;
    options->pairs[options->count++].value = value;
    return true;
}

bool request_parse(char *line, size_t length, struct request *request, struct failure *failure)
{
    *request = (struct request){0};
    if (length >= PROTOCOL_REQUEST_MAX)
        return fail_with(failure, "a request has at most %d bytes", PROTOCOL_REQUEST_MAX);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' && line[i] != '\t' && line[i] != '\r')
            return fail_with(failure, "a request is text, but byte %zu is 0x%02x", i + 1, line[i]);
    line[length] = '\0';
    if (strncmp(line, byte_order_mark, strlen(byte_order_mark)) == 0)
        line += strlen(byte_order_mark);

    char *rest;
    request->verb = strtok_r(line, blanks, &rest);
    if (!request->verb)
        return fail_with(failure, "the request is empty");
    for (char *word; (word = strtok_r(NULL, blanks, &rest));)
        if (!add_option(word, &request->options, failure))
            return false;
    return true;
}

void request_add(struct text *line, const char *key, const char *value)
{
    text_format(line, " %s=", key);
    for (; *value; value++) {
        if ((unsigned char)*value <= ' ' || *value == '%')
            text_format(line, "%%%02X", *value);
        else
            text_append(line, value, 1);
    }
}
