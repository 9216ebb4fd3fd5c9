#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#undef fail /* cmocka's; the client has a function of that name */
#include "load/plumbing.h"
#include "model/amount.h"
#include "model/names.h"

static void names_are_as_their_authors_see_them(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"parse.isra.0", "parse"},
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"parse.part.12", "parse"},
        {"parse.lto_priv.0", "parse"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"memcpy@plt", "memcpy@plt"},
        {"main.(*Server).part.func1", "main.(*Server).part.func1"},
        {"_ZN4calc3addEii.cold", "calc::add(int, int)"},
        {"calc::add(int, int) [clone .isra.0] [clone .cold]", "calc::add(int, int)"},
        {"_Z4nameB5cxx11v", "name()"},
        {"_Z3maxIiET_S0_S0_", "max<int>(int, int)"},
        {"unsigned long A<B, C>::get<int>(int) const", "A<B, C>::get<int>(int) const"},
        {"bool std::operator< <int>(int, int)", "std::operator< <int>(int, int)"},
        {"Out& operator<< <T>(Out&, T)", "operator<< <T>(Out&, T)"},
        {"void (anonymous namespace)::run<int>(int)", "(anonymous namespace)::run<int>(int)"},
        {"operator new[](unsigned long)", "operator new[](unsigned long)"},
        {"A::operator unsigned long() const", "A::operator unsigned long() const"},
        {"non-virtual thunk to A::run()", "non-virtual thunk to A::run()"},
        {"(below main)", "(below main)"},
        {"load (app.py:12)", "load (app.py:12)"},
        {"_ZN5shade5score17h0123456789abcdefE", "shade::score"},
        {"_ZN5shade5score17h0123456789abcdefE.llvm.123", "shade::score"},
        {"shade::score::h0123456789abcdef", "shade::score"},
        {"_RNvCs1234_5shade5score", "shade::score"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop",
         "<alloc::vec::Vec<T> as core::ops::Drop>::drop"},
        {"bad\xff", "bad?"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(name_tidy(cases[i][0], strlen(cases[i][0])), cases[i][1]);
}

static void names_have_stems_and_owners(void **unused)
{
    (void)unused;
    static const char *const cases[][3] = {
        {"parse", "parse", ""},
        {"a::B<c::D>::run(e::F) const", "a::B<c::D>::run", "a::B<c::D>"},
        {"A::operator()(int)", "A::operator()", "A"},
        {"A::operator->() const", "A::operator->", "A"},
        {"A::operator<(A const&)", "A::operator<", "A"},
        {"(anonymous namespace)::run()", "(anonymous namespace)::run", "(anonymous namespace)"},
        {"run(int)::{lambda()#1}::operator()() const", "run(int)::{lambda()#1}::operator()",
         "run(int)::{lambda()#1}"},
        {"<a::B<T> as c::D>::next", "<a::B<T> as c::D>::next", "a::B<T>"},
        {"net/http.(*conn).serve", "net/http.(*conn).serve", "net/http.(*conn)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(name_stem(cases[i][0]), cases[i][1]);
        assert_string_equal(name_owner(cases[i][0]), cases[i][2]);
    }
    assert_string_equal(name_collapse("Map<Pair<long, long>, int>::operator<(int)", "<>", 1),
                        "Map<Pair<...>, int>::operator<(int)");
}

static void only_plumbing_is_plumbing(void **unused)
{
    (void)unused;
    static const char *const plumbing[] = {
        "zmalloc",
        "ztrymalloc_usable",
        "xrealloc",
        "operator new(unsigned long)",
        "__rust_alloc",
        "std::vector<int>::push_back(int&&)",
        "alloc::raw_vec::finish_grow",
        "PyObject_Malloc",
        "<alloc::vec::Vec<T> as core::clone::Clone>::clone",
        "<T as alloc::string::ToString>::to_string",
        "<app::Row as alloc::string::ToString>::to_string",
        "<u8 as <[_]>::to_vec_in::ConvertVec>::to_vec",
        "<[alloc::string::String] as alloc::slice::Join<&str>>::join",
        "<app::Rows as core::iter::traits::iterator::Iterator>::collect::<T>",
        "<app::Counting as core::alloc::global::GlobalAlloc>::alloc"};
    static const char *const others[] = {
        "do_malloc",
        "allocate_user",
        "standard::run()",
        "<app::Row as core::clone::Clone>::clone",
        "keep(std::vector<int>&)",
        "<T as app::Show>::show",
        "<alloc::vec::Vec<T> as app::Show>::show",
        "<app::Rows as core::iter::traits::iterator::Iterator>::next",
        "std::_Function_handler<void (), F>::_M_invoke(std::_Any_data const&)"};
    for (size_t i = 0; i < COUNT_OF(plumbing); i++)
        assert_true(plumbing_is_known(plumbing[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(plumbing_is_known(others[i]));
}

static void amounts_are_read_and_shown(void **unused)
{
    (void)unused;
    static const struct {
        const char *text;
        enum unit unit;
        uint64_t value;
        const char *shown;
    } cases[] = {
        {"1234567", UNIT_COUNT, 1234567, "1,234,567"},
        {"64M", UNIT_COUNT, 64000000, "64,000,000"},
        {"64M", UNIT_BYTES, 64 << 20, "64.0 MiB"},
        {"1.5kib", UNIT_BYTES, 1536, "1.50 KiB"},
        {"16 B", UNIT_BYTES, 16, "16 B"},
        {"200ms", UNIT_NANOSECONDS, 200000000, "200 ms"},
    };
    double value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(amount_parse(cases[i].text, cases[i].unit, &value));
        assert_int_equal((uint64_t)value, cases[i].value);
        assert_string_equal(amount(value, cases[i].unit).text, cases[i].shown);
    }
    static const char *const wrong[] = {"", "-1", "1,000", "5ms", "nan", "1e999", "3MB"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(amount_parse(wrong[i], UNIT_COUNT, &value));
    assert_false(amount_parse("2m", UNIT_NANOSECONDS, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_their_authors_see_them),
        cmocka_unit_test(names_have_stems_and_owners),
        cmocka_unit_test(only_plumbing_is_plumbing),
        cmocka_unit_test(amounts_are_read_and_shown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
