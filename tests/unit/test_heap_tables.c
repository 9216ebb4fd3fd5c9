/* Seeded property tests of the heap tracker's tables and arithmetic. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "profilers/heap/sampling_math.h"
#include "profilers/heap/shadow.h"
#include "unwind/tables.h"
#include "util/hash.h"

static uint64_t random_state = 20240607;

static uint64_t below(uint64_t limit)
{
    return (uint64_t)(sampling_uniform(&random_state) * (double)limit);
}

static void size_classes_are_powers_of_two_from_eight(void **state)
{
    (void)state;
    assert_int_equal(size_class_of(0), 3);
    assert_int_equal(size_class_of(8), 3);
    for (unsigned bits = 3; bits < 63; bits++) {
        assert_int_equal(size_class_of((size_t)1 << bits), bits);
        assert_int_equal(size_class_of(((size_t)1 << bits) + 1), bits + 1);
    }
}

static void block_table_acts_like_an_array(void **state)
{
    (void)state;
    enum { KEYS = 3000 };
    static uint32_t expected[KEYS];
    struct block_table table = {0};
    size_t used = 0;
    for (uint32_t step = 1; step < 200000; step++) {
        size_t key = below(KEYS);
        const void *address = (const void *)(16 * (key + 1));
        uint32_t wanted = below(2) ? step : SITE_NONE;
        if (wanted != SITE_NONE)
            assert_true(blocks_put(&table, address, (struct live_block){.site = wanted}));
        else
            assert_int_equal(blocks_take(&table, address).site, expected[key]);
        used += (wanted != SITE_NONE) - (expected[key] != SITE_NONE);
        expected[key] = wanted;
        assert_int_equal(table.used, used);
    }
}

static void site_map_finds_what_was_added(void **state)
{
    (void)state;
    enum { SITES = 50000 };
    struct site_map map = {0};
    while (sites_end() < SITES)
        assert_int_not_equal(sites_reserve(0), SITE_NONE);
    for (uint32_t site = 1; site < SITES; site++) {
        site_at(site)->key = hash_combine(0, site);
        assert_true(site_map_make_room(&map));
        assert_int_equal(site_map_find(&map, site_at(site)->key), SITE_NONE);
        site_map_add(&map, site);
    }
    for (uint32_t site = 1; site < SITES; site++)
        assert_int_equal(site_map_find(&map, hash_combine(0, site)), site);
}

/* Blocks lie side by side across the edge of a leaf, as tightly as the allocator may pack them. */
static void check_shadow(bool blocks_32_apart)
{
    enum { BLOCKS = 20000 };
    static struct {
        uintptr_t address;
        uint64_t size;
        uint32_t site;
    } blocks[BLOCKS];
    assert_true(shadow_begin(blocks_32_apart));
    uintptr_t address = ((uintptr_t)5 << SHADOW_LEAF_BITS) - 100000;
    for (size_t i = 0; i < BLOCKS; i++) {
        static const uint64_t limits[] = {9, 9, 40, 40, 300, 1000, 4500, 200000};
        uint64_t size = i == BLOCKS - 1 ? (uint64_t)9 << 30 : below(limits[below(8)]);
        uint32_t site = below(4) ? 1 + below(SITES_MAX - 1) : SITE_NONE;
        blocks[i].address = address, blocks[i].size = size, blocks[i].site = site;
        assert_true(site == SITE_NONE || shadow_put((void *)address, site, size));
        if (blocks_32_apart)
            address += size <= 32 ? 32 : (size + 15) / 16 * 16;
        else
            address += size <= 8 ? 8 : (size + 7) / 8 * 8;
    }
    for (size_t step = 0; step < BLOCKS; step++) {
        size_t i = step * 7919 % BLOCKS;
        struct live_block taken = shadow_take((void *)blocks[i].address);
        assert_int_equal(taken.site, blocks[i].site);
        assert_int_equal(taken.weight.bytes, blocks[i].site ? blocks[i].size : 0);
        assert_int_equal(shadow_take((void *)blocks[i].address).site, SITE_NONE);
    }
}

static void shadow_keeps_neighbours_apart(void **state)
{
    (void)state;
    tables_begin();
    check_shadow(true);
    check_shadow(false);
}

static void weights_match_the_formula(void **state)
{
    (void)state;
    for (int i = 0; i < 100000; i++) {
        uint64_t size = 1 + below((uint64_t)1 << below(40)), gap = 1 + below(1 << below(30));
        double exact = -1 / expm1(-(double)size / (double)gap);
        assert_true(fabs(sampling_weight(size, gap) / exact - 1) < 1e-6);
    }
}

static void gaps_are_exponential(void **state)
{
    (void)state;
    enum { DRAWS = 400000, MEAN = 1 << 19 };
    double sum = 0, above_twice = 0;
    for (int i = 0; i < DRAWS; i++) {
        uint64_t gap = sampling_gap(&random_state, MEAN);
        sum += (double)gap;
        above_twice += gap > 2 * MEAN;
    }
    assert_true(fabs(sum / DRAWS / MEAN - 1) < 0.006);
    assert_true(fabs(above_twice / DRAWS - exp(-2)) < 0.002);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(size_classes_are_powers_of_two_from_eight),
        cmocka_unit_test(block_table_acts_like_an_array),
        cmocka_unit_test(site_map_finds_what_was_added),
        cmocka_unit_test(shadow_keeps_neighbours_apart),
        cmocka_unit_test(weights_match_the_formula),
        cmocka_unit_test(gaps_are_exponential),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
