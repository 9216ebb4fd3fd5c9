libprofagent_so_SOURCES += \
	agent/profilers/cpu/backend.c \
	agent/profilers/cpu/file.c agent/profilers/cpu/file.h \
	agent/profilers/cpu/gperftools.h \
	agent/profilers/cpu/perf_events.c agent/profilers/cpu/perf_events.h \
	agent/profilers/cpu/rate.c agent/profilers/cpu/rate.h \
	agent/profilers/cpu/sampler.c agent/profilers/cpu/sampler.h \
	agent/profilers/cpu/samples.c agent/profilers/cpu/samples.h \
	agent/profilers/cpu/shares.c agent/profilers/cpu/shares.h \
	agent/profilers/cpu/timers.c agent/profilers/cpu/timers.h \
	agent/profilers/cpu/walker.c agent/profilers/cpu/walker.h
if WITH_GPERFTOOLS
libprofagent_so_SOURCES += agent/profilers/cpu/gperftools.c
else
libprofagent_so_SOURCES += agent/profilers/cpu/gperftools_left_out.c
endif
