# The tables and the unwinder, which unit tests link without the hooks.
HEAP_CORE = \
	agent/base/library.c agent/base/library.h \
	agent/base/lock.h \
	agent/base/pages.c agent/base/pages.h \
	agent/base/self.c agent/base/self.h \
	agent/heap/account.c agent/heap/account.h \
	agent/heap/arch.h \
	agent/heap/arch_aarch64.h \
	agent/heap/arch_x86_64.h \
	agent/heap/blocks.c agent/heap/blocks.h \
	agent/heap/cfi.c agent/heap/cfi.h \
	agent/heap/chunks.h \
	agent/heap/common.c agent/heap/common.h \
	agent/heap/exact.c agent/heap/exact.h \
	agent/heap/fallback.c agent/heap/fallback.h \
	agent/heap/heap.h \
	agent/heap/level.c agent/heap/level.h \
	agent/heap/memo.c agent/heap/memo.h \
	agent/heap/pool.c agent/heap/pool.h \
	agent/heap/proof.h \
	agent/heap/reading.c agent/heap/reading.h \
	agent/heap/rules.c agent/heap/rules.h \
	agent/heap/sampled.c agent/heap/sampled.h \
	agent/heap/sampler.c agent/heap/sampler.h \
	agent/heap/shadow.c agent/heap/shadow.h \
	agent/heap/site_map.c agent/heap/site_map.h \
	agent/heap/sites.c agent/heap/sites.h \
	agent/heap/stacks.c agent/heap/stacks.h \
	agent/heap/thread.c agent/heap/thread.h \
	agent/heap/tracker.c agent/heap/tracker.h \
	agent/heap/verify.c agent/heap/verify.h \
	agent/heap/walk.c agent/heap/walk.h

libprofagent_so_SOURCES += $(HEAP_CORE) \
	include/pprof_fields.h \
	agent/base/exports.c agent/base/exports.h \
	agent/base/got.c agent/base/got.h \
	agent/base/gzip.c agent/base/gzip.h \
	agent/base/object.c agent/base/object.h \
	agent/base/rebind.c agent/base/rebind.h \
	agent/heap/allocator.c agent/heap/allocator.h \
	agent/heap/backend.c \
	agent/heap/bypass.c agent/heap/bypass.h \
	agent/heap/extras.c agent/heap/extras.h \
	agent/heap/gauges.c \
	agent/heap/hooks.c agent/heap/hooks.h \
	agent/heap/pprof.c agent/heap/pprof.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_heap_tables tests/unit/test_heap_threads
tests_unit_test_heap_tables_SOURCES = tests/unit/test_heap_tables.c \
	agent/base/pages.c agent/base/self.c agent/heap/blocks.c agent/heap/common.c \
	agent/heap/sampler.c agent/heap/shadow.c agent/heap/site_map.c agent/heap/sites.c
tests_unit_test_heap_tables_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_heap_tables_LDADD = $(CMOCKA_LIBS) -lm
tests_unit_test_heap_threads_SOURCES = tests/unit/test_heap_threads.c $(HEAP_CORE) \
	agent/base/modules.c agent/base/text.c
tests_unit_test_heap_threads_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_heap_threads_LDADD = $(CMOCKA_LIBS)
endif
