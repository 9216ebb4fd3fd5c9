/* The agent's gzip files, read back by zlib, on random inputs with a fixed seed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "output/deflate.h"
#include "output/gzip.h"
#include "output/huffman.h"
#include "util/compiler.h"

enum { INPUT_MAX = 4 * DEFLATE_BLOCK_MAX, GZIP_WINDOW_BITS = 15 + 16 };

static unsigned short seed[3] = {1, 2, 3};
static uint8_t input[INPUT_MAX], packed[2 * INPUT_MAX], unpacked[INPUT_MAX + 1];
static size_t packed_size;

void part_write(struct part *part, const void *bytes, size_t count)
{
    (void)part;
    assert_true(count <= sizeof(packed) - packed_size);
    memcpy(packed + packed_size, bytes, count);
    packed_size += count;
}

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

/* Each order of magnitude is about as likely. */
static size_t up_to_bits(size_t bits)
{
    return below((size_t)1 << below(bits + 1));
}

/* Noise of some alphabet, and repeats of every length and distance, also beyond deflate's. */
static void make_input(size_t size)
{
    size_t alphabet = 1 + up_to_bits(8), noise_bits = below(12), repeat_bits = below(12);
    for (size_t at = 0; at < size;) {
        for (size_t left = 1 + up_to_bits(noise_bits); left > 0 && at < size; left--)
            input[at++] = below(alphabet);
        size_t distance = below(8) ? 1 + up_to_bits(17) : DEFLATE_WINDOW - 1 + below(3);
        for (size_t left = up_to_bits(repeat_bits); left > 0 && at < size && distance <= at;
             left--, at++)
            input[at] = input[at - distance];
    }
}

static void pack_and_check(size_t size, enum save_reason reason)
{
    struct part part = {.span = &(struct span){.reason = reason}};
    packed_size = 0;
    gzip_write(&part, input, size);
    assert_int_equal(part.error, 0);

    z_stream stream = {.next_in = packed,
                       .avail_in = packed_size,
                       .next_out = unpacked,
                       .avail_out = sizeof(unpacked)};
    assert_int_equal(inflateInit2(&stream, GZIP_WINDOW_BITS), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    assert_int_equal(stream.avail_in, 0);
    assert_int_equal(stream.total_out, size);
    assert_int_equal(memcmp(unpacked, input, size), 0);
    inflateEnd(&stream);
}

static void random_files_come_back_whole(void **state)
{
    (void)state;
    for (int round = 0; round < 500; round++) {
        size_t size = round < 20 ? (size_t)round : round % 10 ? up_to_bits(16) : below(INPUT_MAX);
        make_input(size);
        pack_and_check(size, SAVE_DUMP);
        pack_and_check(size, SAVE_CHECKPOINT);
    }
}

static void files_may_end_at_the_edge_of_a_block(void **state)
{
    (void)state;
    const size_t edges[] = {0xffff, 2 * (size_t)0xffff, DEFLATE_BLOCK_MAX - GZIP_ROOM,
                            DEFLATE_BLOCK_MAX};
    for (size_t i = 0; i < 3 * COUNT_OF(edges); i++) {
        size_t size = edges[i / 3] - 1 + i % 3;
        make_input(size);
        pack_and_check(size, SAVE_DUMP);
        pack_and_check(size, SAVE_CHECKPOINT);
    }
}

static void noise_hardly_grows_and_repeats_shrink(void **state)
{
    (void)state;
    for (size_t i = 0; i < INPUT_MAX; i++)
        input[i] = below(256);
    pack_and_check(INPUT_MAX, SAVE_DUMP);
    assert_true(packed_size < INPUT_MAX + INPUT_MAX / 200);

    enum { PERIOD = 3000 };
    for (size_t i = PERIOD; i < INPUT_MAX; i++)
        input[i] = input[i - PERIOD];
    pack_and_check(INPUT_MAX, SAVE_DUMP);
    assert_true(packed_size < INPUT_MAX / 20);
}

/* Short processes share a file only if they write the very same bytes. */
static void a_file_does_not_depend_on_earlier_ones(void **state)
{
    (void)state;
    enum { SIZE = 5000 };
    make_input(INPUT_MAX);
    pack_and_check(SIZE, SAVE_EXIT);
    uLong first = crc32(0, packed, packed_size);
    pack_and_check(INPUT_MAX, SAVE_CHECKPOINT);
    pack_and_check(SIZE, SAVE_EXIT);
    assert_int_equal(crc32(0, packed, packed_size), first);
}

/* Counts that grow like Fibonacci's numbers give the deepest trees. */
static void codes_are_complete_and_within_their_limit(void **state)
{
    (void)state;
    for (int round = 0; round < 2000; round++) {
        unsigned length_max = round % 2 ? HUFFMAN_LENGTH_MAX : 7;
        size_t count = 2 + below(round % 2 ? HUFFMAN_SYMBOLS_MAX - 1 : 18);
        uint32_t counts[HUFFMAN_SYMBOLS_MAX] = {0};
        for (size_t left = below(count); left > 0; left--)
            counts[below(count)] = up_to_bits(HUFFMAN_COUNT_BITS);
        for (uint32_t a = 1, b = 2; round % 3 == 0 && a < 100000; b += a, a = b - a)
            counts[below(count)] = a;
        struct code codes[HUFFMAN_SYMBOLS_MAX];
        huffman_build(counts, count, length_max, codes);
        size_t space = 0;
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(codes[i].length > 0, counts[i] > 0 || i < 2);
            assert_true(codes[i].length <= length_max);
            space += codes[i].length ? (size_t)1 << (length_max - codes[i].length) : 0;
        }
        assert_int_equal(space, (size_t)1 << length_max);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_files_come_back_whole),
        cmocka_unit_test(files_may_end_at_the_edge_of_a_block),
        cmocka_unit_test(noise_hardly_grows_and_repeats_shrink),
        cmocka_unit_test(a_file_does_not_depend_on_earlier_ones),
        cmocka_unit_test(codes_are_complete_and_within_their_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
