# The agent's unit tests link its modules from a library, without the hooks that would take over
# the test program.
check_LIBRARIES = tests/unit/libagent.a
tests_unit_libagent_a_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_libagent_a_SOURCES = \
	agent/util/failure.c agent/util/options.c agent/util/pages.c agent/util/self.c \
	agent/util/settings.c agent/util/text.c \
	agent/os/descriptor.c agent/os/exports.c agent/os/glibc.c agent/os/modules.c agent/os/object.c \
	agent/os/link_maps.c agent/os/objects.c agent/os/process.c agent/os/unloading.c $(OS_ARCH_SOURCES) \
	agent/os/slow_path.c $(OWN_STACK_SOURCES) \
	agent/unwind/cfi.c agent/unwind/expression.c agent/unwind/memory.c agent/unwind/rules.c \
	agent/unwind/stacks.c agent/unwind/tables.c agent/unwind/unwinder.c \
	agent/unwind/walk.c $(UNWIND_ARCH_SOURCES) \
	agent/output/deflate.c agent/output/gzip.c agent/output/huffman.c \
	agent/profilers/stack_queue.c agent/profilers/stack_sums.c \
	agent/profilers/cpu/samples.c agent/profilers/cpu/shares.c \
	agent/profilers/heap/account.c agent/profilers/heap/blocks.c agent/profilers/heap/exact.c \
	agent/profilers/heap/peak.c agent/profilers/heap/pool.c agent/profilers/heap/sampled.c \
	agent/profilers/heap/sampling_math.c agent/profilers/heap/shadow.c \
	agent/profilers/heap/site_map.c agent/profilers/heap/sites.c agent/profilers/heap/snapshot.c \
	agent/profilers/heap/stack_cache.c agent/profilers/heap/thread_state.c \
	agent/profilers/heap/tracker.c agent/profilers/heap/verify.c agent/profilers/heap/reclaim.c \
	agent/profilers/heap/foreign_frees.c agent/profilers/heap/stack_code.c $(HEAP_ARCH_SOURCES) \
	agent/profilers/heap/early_blocks.c agent/profilers/heap/intervals.c \
	agent/profilers/timeline/rows.c agent/profilers/timeline/series.c \
	agent/control/dispositions.c agent/control/request.c \
	tests/unit/agent_stubs.c
AGENT_TEST_LIBS = tests/unit/libagent.a $(CMOCKA_LIBS) -lm

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_cpu_samples tests/unit/test_heap_tables \
	tests/unit/test_heap_threads tests/unit/test_request tests/unit/test_timeline \
	tests/unit/test_unwinder tests/unit/test_locks tests/unit/test_descriptors \
	tests/unit/test_dispositions tests/unit/test_gzip tests/unit/test_checkpoint_policy
tests_unit_test_checkpoint_policy_SOURCES = tests/unit/test_checkpoint_policy.c \
	agent/control/checkpoint_policy.c
tests_unit_test_checkpoint_policy_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_checkpoint_policy_LDADD = $(CMOCKA_LIBS)
tests_unit_test_gzip_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_gzip_LDADD = $(AGENT_TEST_LIBS) -l:libz.a
tests_unit_test_locks_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_locks_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_descriptors_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_descriptors_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_dispositions_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_dispositions_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_cpu_samples_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_cpu_samples_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_heap_tables_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_heap_tables_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_heap_threads_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_heap_threads_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_request_SOURCES = tests/unit/test_request.c tests/fuzz/request.c
tests_unit_test_request_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_request_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_timeline_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_timeline_LDADD = $(AGENT_TEST_LIBS)
tests_unit_test_unwinder_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_unwinder_LDADD = $(AGENT_TEST_LIBS)

# This one runs the agent's core, with a backend of its own.
AGENT_CORE = $(filter-out agent/profilers/% agent/hooks/% agent/entry/%,$(libprofagent_so_OBJECTS))
check_PROGRAMS += tests/unit/test_lifecycle
tests_unit_test_lifecycle_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_lifecycle_DEPENDENCIES = $(AGENT_CORE)
tests_unit_test_lifecycle_LDADD = $(AGENT_CORE) $(libprofagent_so_LDADD) $(CMOCKA_LIBS)
endif

# Needs clang and its runtime libraries.
.PHONY: fuzz-request
CLEANFILES += request-fuzzer
fuzz-request:
	cd $(srcdir) && clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-D_GNU_SOURCE -Iinclude -Iagent tests/fuzz/request.c agent/control/request.c \
		agent/util/*.c -o $(abs_builddir)/request-fuzzer
	./request-fuzzer -max_len=20000 -max_total_time=$${FUZZ_SECONDS:-60}

# tests/integration/test_x86_decoder.py compiles this.
EXTRA_DIST += tests/unit/x86_decoder.c
