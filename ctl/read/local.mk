libctl_a_SOURCES += \
	ctl/analyze/categories.c ctl/analyze/categories.h \
	ctl/analyze/causes.c ctl/analyze/causes.h \
	ctl/analyze/diff.c ctl/analyze/diff.h \
	ctl/analyze/filter.c ctl/analyze/filter.h \
	ctl/analyze/functions.c ctl/analyze/functions.h \
	ctl/analyze/graph.c ctl/analyze/graph.h \
	ctl/analyze/grouping.c ctl/analyze/grouping.h \
	ctl/analyze/inlining.c ctl/analyze/inlining.h \
	ctl/analyze/leaks.c ctl/analyze/leaks.h \
	ctl/analyze/limits.c ctl/analyze/limits.h \
	ctl/analyze/neighbours.c ctl/analyze/neighbours.h \
	ctl/analyze/noise.c ctl/analyze/noise.h \
	ctl/analyze/overhead.c ctl/analyze/overhead.h \
	ctl/analyze/plumbing.c ctl/analyze/plumbing.h \
	ctl/analyze/positions.c ctl/analyze/positions.h \
	ctl/analyze/quality.c ctl/analyze/quality.h \
	ctl/analyze/sizes.c ctl/analyze/sizes.h \
	ctl/analyze/unfold.c ctl/analyze/unfold.h \
	ctl/cmd/reading.c ctl/cmd/reading.h \
	ctl/model/amount.c ctl/model/amount.h \
	ctl/model/id_map.c ctl/model/id_map.h \
	ctl/model/intern.c ctl/model/intern.h \
	ctl/model/names.c ctl/model/names.h \
	ctl/model/patterns.c ctl/model/patterns.h \
	ctl/model/profile.c ctl/model/profile.h \
	ctl/model/rewrite.c ctl/model/rewrite.h \
	ctl/model/stack.c ctl/model/stack.h \
	ctl/read/callgrind.c ctl/read/callgrind.h \
	ctl/read/callgrind_header.c \
	ctl/read/file.c ctl/read/file.h \
	ctl/read/folded.c \
	ctl/read/gperftools.c \
	ctl/read/input.c ctl/read/input.h \
	ctl/read/levels.c ctl/read/levels.h \
	ctl/read/lines.c ctl/read/lines.h \
	ctl/read/measures.c \
	ctl/read/perf_script.c \
	ctl/read/phasing.c ctl/read/phasing.h \
	ctl/read/pprof.c \
	ctl/read/reader.c ctl/read/reader.h \
	ctl/read/recording.c ctl/read/recording.h \
	ctl/read/rule_files.c ctl/read/rule_files.h \
	ctl/read/scope.c ctl/read/scope.h \
	ctl/read/wire.h \
	ctl/symbol/binary.c ctl/symbol/binary.h \
	ctl/symbol/debug_info.c ctl/symbol/debug_info.h \
	ctl/symbol/disassemble.c ctl/symbol/disassemble.h \
	ctl/symbol/dwarf_names.c ctl/symbol/dwarf_names.h \
	ctl/symbol/places.c ctl/symbol/places.h \
	ctl/symbol/save.c ctl/symbol/save.h \
	ctl/symbol/symbol_table.c ctl/symbol/symbol_table.h \
	ctl/symbol/symbolizer.c ctl/symbol/symbolizer.h \
	ctl/write/callgrind.c \
	ctl/write/export.h \
	ctl/write/listing.h \
	ctl/write/listing_instructions.c \
	ctl/write/listing_source.c \
	ctl/write/output.c \
	ctl/write/pprof.c \
	ctl/write/stacks.c \
	ctl/write/table.c ctl/write/table.h \
	ctl/write/table_layout.c \
	ctl/write/whole.h

profctl_SOURCES += \
	ctl/cmd/annotate.c \
	ctl/cmd/callers.c \
	ctl/cmd/check.c \
	ctl/cmd/diff.c \
	ctl/cmd/export.c \
	ctl/cmd/leaks.c \
	ctl/cmd/phases.c \
	ctl/cmd/sizes.c \
	ctl/cmd/top.c

if CLIENT
if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_names tests/unit/test_readers
tests_unit_test_names_SOURCES = tests/unit/test_names.c
tests_unit_test_names_CPPFLAGS = $(CTL_CPPFLAGS)
tests_unit_test_names_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
tests_unit_test_readers_SOURCES = tests/unit/test_readers.c tests/fuzz/readers.c tests/fuzz/readers.h
tests_unit_test_readers_CPPFLAGS = $(CTL_CPPFLAGS) -DTEST_DATA='"$(abs_srcdir)/tests/data"'
tests_unit_test_readers_LDADD = $(CTL_LIBS) $(CMOCKA_LIBS)
endif
endif

# Needs clang and its runtime libraries. What it finds is kept in readers-corpus for the next run.
.PHONY: fuzz-readers
CLEANFILES += readers-fuzzer
fuzz-readers:
	clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. $(CTL_CPPFLAGS) \
		$(srcdir)/tests/fuzz/readers.c $(srcdir)/ctl/base/*.c $(srcdir)/ctl/model/*.c \
		$(srcdir)/ctl/read/*.c $(srcdir)/ctl/symbol/*.c $(srcdir)/ctl/analyze/*.c \
		$(srcdir)/ctl/write/*.c $(CLIENT_LIBS) -liberty -lm -o readers-fuzzer
	$(MKDIR_P) readers-corpus
	gzip -dc $(srcdir)/tests/data/format-1/*.2.heap.pb.gz > readers-corpus/heap
	cp $(srcdir)/tests/data/format-1/*.prof $(srcdir)/tests/data/profiles/* readers-corpus
	./readers-fuzzer -close_fd_mask=2 -timeout=10 -max_len=8000 \
		-max_total_time=$${FUZZ_SECONDS:-60} readers-corpus
