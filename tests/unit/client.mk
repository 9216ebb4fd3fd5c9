if CLIENT
if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_names tests/unit/test_readers
tests_unit_test_names_SOURCES = tests/unit/test_names.c
tests_unit_test_names_CPPFLAGS = $(CTL_CPPFLAGS)
tests_unit_test_names_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_readers_SOURCES = tests/unit/test_readers.c tests/fuzz/readers.c tests/fuzz/readers.h
tests_unit_test_readers_CPPFLAGS = $(CTL_CPPFLAGS) -DTEST_DATA='"$(abs_srcdir)/tests/data"'
tests_unit_test_readers_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
check_PROGRAMS += tests/unit/test_line_table
tests_unit_test_line_table_SOURCES = tests/unit/test_line_table.c
tests_unit_test_line_table_CPPFLAGS = $(CTL_CPPFLAGS)
tests_unit_test_line_table_CFLAGS = $(AM_CFLAGS) -g
tests_unit_test_line_table_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
check_PROGRAMS += tests/unit/test_bpf
tests_unit_test_bpf_SOURCES = tests/unit/test_bpf.c
tests_unit_test_bpf_CPPFLAGS = $(CTL_CPPFLAGS)
tests_unit_test_bpf_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
check_PROGRAMS += tests/unit/test_trend_steps
tests_unit_test_trend_steps_SOURCES = tests/unit/test_trend_steps.c
tests_unit_test_trend_steps_CPPFLAGS = $(CTL_CPPFLAGS)
tests_unit_test_trend_steps_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
endif
endif
