/* A libFuzzer target for the agent's request parser. "make fuzz-request" runs it, and
 * tests/unit/test_request.c gives it a quick seeded run.
 *
 * Whatever parses must come back the same after it is encoded again, and whatever is echoed in a
 * reply must be one line of UTF-8. */
#include <stdlib.h>
#include <string.h>

#include "control/request.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void check_echo(const char *string)
{
    struct text json = {0};
    json_string(&json, NULL, string);
    require(is_utf8(json.data) && !strpbrk(json.data, "\n\r\033"));
    text_free(&json);
}

static void check_round_trip(const struct request *request)
{
    struct text line = {0};
    struct request again;
    struct failure failure;
    text_format(&line, "verb");
    for (size_t i = 0; i < request->options.count; i++)
        request_add(&line, request->options.pairs[i].key, request->options.pairs[i].value);
    if (line.length < PROTOCOL_REQUEST_MAX) {
        require(request_parse(line.data, line.length, &again, &failure));
        require(again.options.count == request->options.count);
        for (size_t i = 0; i < again.options.count; i++) {
            const char *value = option_value(&request->options, again.options.pairs[i].key);
            require(value && strcmp(value, again.options.pairs[i].value) == 0);
            check_echo(value);
        }
    }
    text_free(&line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct request request;
    struct failure failure = {""};
    char *line = malloc(size + 1);
    require(line);
    memcpy(line, data, size);
    if (request_parse(line, size, &request, &failure)) {
        check_round_trip(&request);
    } else {
        require(failure.message[0]);
        check_echo(failure.message);
    }
    free(line);
    return 0;
}
