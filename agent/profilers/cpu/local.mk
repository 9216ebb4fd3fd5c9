if WITH_GPERFTOOLS
libprofagent_so_SOURCES += \
	agent/profilers/cpu/backend.c \
	agent/profilers/cpu/context.h \
	agent/profilers/cpu/cpu.h \
	agent/profilers/cpu/file.c agent/profilers/cpu/file.h \
	agent/profilers/cpu/mask.c agent/profilers/cpu/mask.h \
	agent/profilers/cpu/sampler.c agent/profilers/cpu/sampler.h \
	agent/profilers/cpu/samples.c agent/profilers/cpu/samples.h \
	agent/profilers/cpu/strays.c agent/profilers/cpu/strays.h \
	agent/profilers/cpu/timer.c agent/profilers/cpu/timer.h \
	agent/profilers/cpu/usage.c agent/profilers/cpu/usage.h \
	agent/profilers/cpu/walker.c agent/profilers/cpu/walker.h
if X86_64
libprofagent_so_SOURCES += agent/profilers/cpu/context_x86_64.c
else
libprofagent_so_SOURCES += agent/profilers/cpu/context_aarch64.c
endif
else
libprofagent_so_SOURCES += agent/profilers/cpu/left_out.c
endif
