/* The text that the agent reads and writes: requests, quantities and JSON. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "control/request.h"
#include "util/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void a_request_is_split_and_decoded(void **state)
{
    (void)state;
    char line[] = " dump\tlabel=a%20b%2f%2F+=c phase=\r";
    struct request request;
    struct failure failure;
    assert_true(request_parse(line, strlen(line), &request, &failure));
    assert_string_equal(request.verb, "dump");
    assert_string_equal(option_value(&request.options, "label"), "a b//+=c");
    assert_string_equal(option_value(&request.options, "phase"), "");
    assert_null(option_value(&request.options, "file"));
}

static void random_requests_keep_the_fuzzers_properties(void **state)
{
    (void)state;
    static const char *const pieces[] = {" ",    " a=",  " b=", " label=", "=",   "%",
                                         "%2",   "%00",  "%0A", "%ff",     "%25", "\t",
                                         "\xc3", "\xa9", "\"",  "x"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct text line = {0};
        text_format(&line, "dump");
        for (int i = rand_r(&seed) % 8; i > 0; i--)
            text_format(&line, "%s", pieces[rand_r(&seed) % (sizeof(pieces) / sizeof(*pieces))]);
        for (int i = round % 100 ? 0 : rand_r(&seed) % 20; i > 0; i--)
            text_format(&line, " k%d=%d", i, i);
        assert_int_equal(LLVMFuzzerTestOneInput((const uint8_t *)line.data, line.length), 0);
        text_free(&line);
    }
}

static void json_is_escaped_and_separated(void **state)
{
    (void)state;
    struct text json = {0};
    json_open(&json, NULL, '{');
    json_string(&json, "a", "[\"\\\n\xc3\xa9\xc0\xaf\xed\xa0\x80\xe2\x82");
    json_open(&json, "b", '[');
    json_integer(&json, NULL, INT64_MIN);
    json_boolean(&json, NULL, true);
    json_close(&json, ']');
    json_close(&json, '}');
    assert_string_equal(json.data, "{\"a\":\"[\\\"\\\\\\u000a\xc3\xa9\\ufffd\\ufffd\\ufffd\\ufffd"
                                   "\\ufffd\\ufffd\\ufffd\",\"b\":[-9223372036854775808,true]}");
    text_free(&json);
}

static void text_grows_across_every_boundary(void **state)
{
    (void)state;
    for (int width = 1; width < 4200; width++) {
        struct text text = {0};
        text_format(&text, "%*s", width, "x");
        text_format(&text, "%*s", width, "y");
        assert_int_equal(text.length, 2 * width);
        assert_int_equal(strlen(text.data), text.length);
        assert_int_equal(text.data[width - 1], 'x');
        text_free(&text);
    }
}

static void quantities_take_units_and_nothing_else(void **state)
{
    (void)state;
    uint64_t value = 0;
    assert_true(parse_size("1.5gib", &value) && value == 3ULL << 29);
    assert_true(parse_size("4096", &value) && value == 4096);
    assert_true(parse_duration("250ms", &value) && value == 250000000);
    assert_true(parse_duration("0.1", &value) && value == 100000000);
    static const char *const bad[] = {"", "-1", "K", "1 K", "1Kx", "1e3", "99999999999T"};
    for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
        assert_false(parse_size(bad[i], &value) || parse_duration(bad[i], &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_split_and_decoded),
        cmocka_unit_test(random_requests_keep_the_fuzzers_properties),
        cmocka_unit_test(json_is_escaped_and_separated),
        cmocka_unit_test(text_grows_across_every_boundary),
        cmocka_unit_test(quantities_take_units_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
