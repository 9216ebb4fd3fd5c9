libprofagent_so_SOURCES += \
	include/layout.h include/protocol.h include/units.h \
	agent/base/backend.c agent/base/backend.h \
	agent/base/clock.h \
	agent/base/descriptor.c agent/base/descriptor.h \
	agent/base/modules.c agent/base/modules.h \
	agent/base/next.c agent/base/next.h \
	agent/base/note.c agent/base/note.h \
	agent/base/part.c agent/base/part.h \
	agent/base/process.c agent/base/process.h \
	agent/base/recording.c agent/base/recording.h \
	agent/base/settings.c agent/base/settings.h \
	agent/base/signal_mask.h \
	agent/base/text.c agent/base/text.h \
	agent/control/client.c agent/control/client.h \
	agent/control/commands.c agent/control/commands.h \
	agent/control/control.h \
	agent/control/duties.c agent/control/duties.h \
	agent/control/forks.c agent/control/forks.h \
	agent/control/gate.c agent/control/gate.h \
	agent/control/heritage.c agent/control/heritage.h \
	agent/control/libev.c agent/control/libev.h \
	agent/control/lifecycle.c agent/control/lifecycle.h \
	agent/control/listener.c agent/control/listener.h \
	agent/control/loader.c agent/control/loader.h \
	agent/control/profilers.c agent/control/profilers.h \
	agent/control/request.c agent/control/request.h \
	agent/control/runtime.c agent/control/runtime.h \
	agent/control/server.c agent/control/server.h \
	agent/control/signals.c agent/control/signals.h \
	agent/control/startup.c \
	agent/control/status.c agent/control/status.h \
	agent/control/thread.c agent/control/thread.h \
	agent/host/confinement.c agent/host/confinement.h \
	agent/host/descriptors.c agent/host/descriptors.h \
	agent/host/exits.c agent/host/exits.h \
	agent/host/sanitizer.c \
	agent/host/signals.c \
	agent/host/syscall.c \
	agent/host/threads.c

REQUEST_FUZZ_FILES = tests/fuzz/request.c agent/control/request.c \
	agent/base/backend.c agent/base/pages.c agent/base/text.c

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_request
tests_unit_test_request_SOURCES = tests/unit/test_request.c agent/base/settings.c \
	$(REQUEST_FUZZ_FILES)
tests_unit_test_request_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_request_LDADD = $(CMOCKA_LIBS)
endif

# Needs clang and its runtime libraries.
.PHONY: fuzz-request
CLEANFILES += request-fuzzer
fuzz-request:
	clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(AGENT_CPPFLAGS) \
		$(REQUEST_FUZZ_FILES:%=$(srcdir)/%) -o request-fuzzer
	./request-fuzzer -max_len=20000 -max_total_time=$${FUZZ_SECONDS:-60}
