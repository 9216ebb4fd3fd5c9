libprofagent_so_SOURCES += \
	agent/base/libunwind.c agent/base/libunwind.h \
	agent/callgrind/callgrind.h \
	agent/cpu/cpu.h

if WITH_GPERFTOOLS
libprofagent_so_SOURCES += \
	agent/cpu/backend.c \
	agent/cpu/context.h \
	agent/cpu/file.c agent/cpu/file.h \
	agent/cpu/mask.c agent/cpu/mask.h \
	agent/cpu/sampler.c agent/cpu/sampler.h \
	agent/cpu/samples.c agent/cpu/samples.h \
	agent/cpu/strays.c agent/cpu/strays.h \
	agent/cpu/timer.c agent/cpu/timer.h \
	agent/cpu/usage.c agent/cpu/usage.h \
	agent/cpu/walker.c agent/cpu/walker.h
if X86_64
libprofagent_so_SOURCES += agent/cpu/context_x86_64.c
else
libprofagent_so_SOURCES += agent/cpu/context_aarch64.c
endif
else
libprofagent_so_SOURCES += agent/cpu/left_out.c
endif

if WITH_VALGRIND
libprofagent_so_SOURCES += \
	agent/callgrind/backend.c \
	agent/callgrind/dumps.c agent/callgrind/dumps.h \
	agent/callgrind/handlers.c agent/callgrind/handlers.h \
	agent/callgrind/options.c agent/callgrind/options.h \
	agent/callgrind/outbox.c agent/callgrind/outbox.h \
	agent/callgrind/sigreturn.h
if X86_64
libprofagent_so_SOURCES += agent/callgrind/sigreturn_x86_64.c
else
libprofagent_so_SOURCES += agent/callgrind/sigreturn_aarch64.c
endif
else
libprofagent_so_SOURCES += agent/callgrind/left_out.c
endif

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_cpu_samples
tests_unit_test_cpu_samples_SOURCES = tests/unit/test_cpu_samples.c \
	agent/base/pages.c agent/cpu/samples.c
tests_unit_test_cpu_samples_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_cpu_samples_LDADD = $(CMOCKA_LIBS)
endif
