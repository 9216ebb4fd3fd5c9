/* The client's gzip reader against zlib, on whole and damaged files with a fixed seed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#undef fail /* cmocka's; the client has a function of that name */
#include "base/gunzip.h"

enum { PLAIN_MAX = 1 << 19, OUTPUT_MAX = 8 * PLAIN_MAX, GZIP_WINDOW_BITS = 15 + 16 };

static unsigned short seed[3] = {1, 2, 3};
static uint8_t plain[PLAIN_MAX], packed[3 * PLAIN_MAX], expected[OUTPUT_MAX];
static char output[2 * OUTPUT_MAX];

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

/* Each order of magnitude is about as likely. */
static size_t up_to_bits(size_t bits)
{
    return below((size_t)1 << below(bits + 1));
}

/* Bytes of very unequal frequency, for long codes, and repeats of every length and distance. */
static void make_plain(size_t size)
{
    size_t alphabet_bits = below(9), noise_bits = below(14), repeat_bits = below(10);
    for (size_t at = 0; at < size;) {
        for (size_t left = 1 + up_to_bits(noise_bits); left > 0 && at < size; left--)
            plain[at++] = up_to_bits(below(alphabet_bits + 1));
        size_t distance = 1 + up_to_bits(15);
        for (size_t left = up_to_bits(repeat_bits); left > 0 && at < size && distance <= at;
             left--, at++)
            plain[at] = plain[at - distance];
    }
}

/* With any level, strategy and header, and a flush somewhere. Returns its end. */
static uint8_t *pack_member(uint8_t *to, uint8_t *from, size_t size)
{
    z_stream stream = {.next_in = from, .next_out = to, .avail_out = packed + sizeof(packed) - to};
    assert_int_equal(deflateInit2(&stream, below(7), Z_DEFLATED, GZIP_WINDOW_BITS, 1 + below(9),
                                  below(2) ? Z_DEFAULT_STRATEGY : below(Z_FIXED + 1)),
                     Z_OK);
    gz_header header = {.extra = below(4) ? NULL : expected,
                        .extra_len = up_to_bits(12),
                        .name = below(4) ? NULL : (Bytef *)"name",
                        .comment = below(4) ? NULL : (Bytef *)"comment"};
    header.hcrc = size > 5000 && below(2);
    deflateSetHeader(&stream, &header);
    stream.avail_in = below(size + 1);
    deflate(&stream, below(Z_FULL_FLUSH + 1));
    stream.avail_in = size - stream.total_in;
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return stream.next_out;
}

/* Returns the output's size, or -1. Its messages are dropped. */
static ssize_t unpack(const uint8_t *bytes, size_t count)
{
    int file = memfd_create("packed", 0);
    assert_int_equal(pwrite(file, bytes, count, 0), count);
    FILE *messages = stderr;
    stderr = fopen("/dev/null", "w");
    AUTO_FREE struct gunzip *gunzip = gunzip_new(file, "packed");
    ssize_t size = 0, added;
    do {
        size_t wanted = 1 + up_to_bits(18);
        char *guard = memset(output + size + wanted + GUNZIP_OVERRUN, '#', 64);
        added = gunzip_read(gunzip, output, size, wanted);
        assert_true(strspn(guard, "#") >= 64);
        size += added;
    } while (added > 0 && size < OUTPUT_MAX);
    fclose(stderr);
    stderr = messages;
    close(file);
    return added < 0 ? -1 : size;
}

static void whole_files_come_back(void **state)
{
    (void)state;
    for (int round = 0; round < 600; round++) {
        size_t size = round % 30 ? up_to_bits(16) : below(PLAIN_MAX);
        size_t first = below(3) ? size : below(size + 1);
        make_plain(size);
        uint8_t *end = pack_member(packed, plain, first);
        if (first < size)
            end = pack_member(end, plain + first, size - first);
        size_t padding = below(4) ? 0 : up_to_bits(12);
        memset(end, 0, padding);
        assert_int_equal(unpack(packed, end - packed + padding), size);
        assert_int_equal(memcmp(output, plain, size), 0);
    }
}

static void other_files_stay_as_they_are(void **state)
{
    (void)state;
    for (int round = 0; round < 100; round++) {
        size_t size = up_to_bits(18);
        make_plain(size);
        plain[1] = 0;
        assert_int_equal(unpack(plain, size), size);
        assert_int_equal(memcmp(output, plain, size), 0);
    }
}

static ssize_t unpack_with_zlib(size_t count)
{
    z_stream stream = {
        .next_in = packed, .avail_in = count, .next_out = expected, .avail_out = sizeof(expected)};
    assert_int_equal(inflateInit2(&stream, GZIP_WINDOW_BITS), Z_OK);
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return is_whole ? (ssize_t)stream.total_out : -1;
}

static void damaged_files_are_refused_as_by_zlib(void **state)
{
    (void)state;
    enum { MAGIC_AND_FLAGS = 4 };
    for (int round = 0; round < 300; round++) {
        size_t size = up_to_bits(12);
        make_plain(size);
        size_t count = pack_member(packed, plain, size) - packed;
        for (int i = 0; i < 40; i++) {
            assert_int_equal(unpack(packed, 2 + below(count - 2)), -1);
            size_t at =
                MAGIC_AND_FLAGS + below(below(2) && count > 64 ? 60 : count - MAGIC_AND_FLAGS);
            uint8_t change = below(2) ? 1u << below(8) : below(256);
            packed[at] ^= change;
            ssize_t found = unpack(packed, count);
            assert_int_equal(found, unpack_with_zlib(count));
            assert_true(found < 0 || memcmp(output, expected, found) == 0);
            packed[at] ^= change;
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_files_come_back),
        cmocka_unit_test(other_files_stay_as_they_are),
        cmocka_unit_test(damaged_files_are_refused_as_by_zlib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
