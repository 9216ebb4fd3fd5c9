/* Line tables: against libdw's, and damaged at random with a fixed seed. It reads its own file, or
 * the one that its argument names. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dwarf.h>
#include <fcntl.h>
#include <stdlib.h>

#undef fail /* cmocka's; the client has a function of that name */

#include "base/intern.h"
#include "symbol/line_table.h"

static Dwarf *dwarf;
static unsigned short seed[3] = {1, 2, 3};

static size_t below(size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

static const char *full_path(Dwarf_Die *unit, const char *file)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
    return file && file[0] != '/' && folder && folder[0] == '/'
               ? intern_format("%s/%s", folder, file)
               : intern(file);
}

static void compare_files(Dwarf_Die *unit)
{
    struct line_table *table = line_table_new(line_source_of(unit));
    Dwarf_Files *files;
    size_t count = 0;
    dwarf_getsrcfiles(unit, &files, &count);
    for (size_t i = 1; i < count; i++)
        assert_string_equal(line_table_path(table, i),
                            full_path(unit, dwarf_filesrc(files, i, NULL, NULL)));
    line_table_free(table);
}

/* Returns how many of the unit's addresses have a line. */
static size_t compare_lines(Dwarf_Die *unit)
{
    struct line_table *table = line_table_new(line_source_of(unit));
    size_t count = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
        for (Dwarf_Addr address = start; start > 1 && address < end; address++) {
            Dwarf_Line *row = dwarf_getsrc_die(unit, address);
            int line = 0;
            dwarf_lineno(row, &line);
            struct source_line found = line_table_find(table, address);
            assert_int_equal(found.line, line);
            assert_string_equal(found.file, full_path(unit, dwarf_linesrc(row, NULL, NULL)));
            count += line != 0;
        }
    }
    line_table_free(table);
    return count;
}

static void every_address_and_file_is_as_in_libdw(void **state)
{
    (void)state;
    size_t count = 0;
    Dwarf_Die unit, contents;
    uint8_t type;
    for (Dwarf_CU *at = NULL;
         dwarf_get_units(dwarf, at, &at, NULL, &type, &unit, &contents) == 0;) {
        count += compare_lines(&unit);
        compare_files(type == DW_UT_skeleton ? &contents : &unit);
    }
    assert_true(count > 50);
}

static void a_damaged_table_is_read_within_its_bounds(void **state)
{
    (void)state;
    enum { SIZE_MAX_TESTED = 1 << 14, HEADER_SIZE = 64 };
    Dwarf_Die unit;
    Dwarf_Addr base, start, end;
    Dwarf_CU *at = NULL;
    do
        assert_int_equal(dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL), 0);
    while (dwarf_ranges(&unit, 0, &base, &start, &end) <= 0);
    struct line_source whole = line_source_of(&unit);
    size_t whole_size = whole.table.end - whole.table.at;
    whole_size = whole_size < SIZE_MAX_TESTED ? whole_size : SIZE_MAX_TESTED;
    for (int round = 0; round < 5000; round++) {
        size_t size = below(4) ? whole_size : 1 + below(whole_size);
        AUTO_FREE uint8_t *copy = memcpy(xcalloc(size, 1), whole.table.at, size);
        for (size_t left = 1 + below(8); left > 0; left--)
            copy[below(below(4) || size < HEADER_SIZE ? size : HEADER_SIZE)] =
                below(3) ? below(256) : 0;
        struct line_source source = whole;
        source.table = (struct cursor){copy, copy + size, .is_big_endian = below(50) == 0};
        struct line_table *table = line_table_new(source);
        for (int i = 0; i < 10; i++) {
            const char *file = line_table_find(table, start + below(end - start + 1)).file;
            assert_ptr_equal(file, intern(file));
        }
        assert_string_equal(line_table_path(table, SIZE_MAX_TESTED), "");
        line_table_free(table);
    }
}

int main(int count, char **words)
{
    dwarf = dwarf_begin(open(count > 1 ? words[1] : "/proc/self/exe", O_RDONLY), DWARF_C_READ);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_and_file_is_as_in_libdw),
        cmocka_unit_test(a_damaged_table_is_read_within_its_bounds),
    };
    return dwarf ? cmocka_run_group_tests(tests, NULL, NULL) : 77;
}
