/* A short, seeded run of the readers' fuzzer, on damaged copies of a profile of each format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../fuzz/readers.h"
#include "base/file.h"

enum { ROUNDS = 1500, SIZE_MAX_FUZZED = 1 << 16 };

static uint64_t state = 1;

static size_t below(size_t bound)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % bound;
}

/* Returns the new size, which is never greater. */
static size_t damage(uint8_t *data, size_t size)
{
    static const char likely[] = "0123456789 \n\t()=:;'+-*<>x\x01\x80\xff";
    size_t at = below(size), length = 1 + below(size - at < 40 ? size - at : 40);
    switch (below(5)) {
    case 0:
        data[at] ^= 1 << below(8);
        return size;
    case 1:
        memmove(data + at, data + below(size - length + 1), length);
        return size;
    case 2:
        memmove(data + at, data + at + length, size - at - length);
        return size - length;
    case 3:
        return below(4) ? size : at;
    default:
        data[at] = likely[below(sizeof(likely))];
        return size;
    }
}

static void fuzz_file(const char *path)
{
    struct contents seed;
    assert_int_equal(contents_read(path, NULL, &seed), 0);
    assert_true(seed.size <= SIZE_MAX_FUZZED);
    assert_true(fuzz_readers((const uint8_t *)seed.data, seed.size));
    static uint8_t copy[SIZE_MAX_FUZZED];
    size_t accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        size_t size = seed.size;
        memcpy(copy, seed.data, size);
        for (size_t faults = 1 + below(3); faults > 0 && size > 0; faults--)
            size = damage(copy, size);
        accepted += fuzz_readers(copy, size);
    }
    assert_in_range(accepted, 1, ROUNDS - 1);
    free(seed.data);
}

/* The readers' complaints go to the stream, and a sanitizer's to the descriptor. */
static void damaged_profiles_are_read_or_refused(void **unused)
{
    (void)unused;
    glob_t seeds;
    assert_int_equal(glob(TEST_DATA "/{profiles/*,format-1/*.3.cpu.prof,format-1/*.2.heap.pb.gz}",
                          GLOB_BRACE, NULL, &seeds),
                     0);
    FILE *messages = stderr;
    stderr = fopen("/dev/null", "we");
    for (size_t i = 0; i < seeds.gl_pathc; i++)
        fuzz_file(seeds.gl_pathv[i]);
    fclose(stderr);
    stderr = messages;
    globfree(&seeds);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_profiles_are_read_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
