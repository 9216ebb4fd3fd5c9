if WITH_VALGRIND
libprofagent_so_SOURCES += \
	agent/profilers/callgrind/backend.c \
	agent/profilers/callgrind/callgrind.h \
	agent/profilers/callgrind/dump_dir.c agent/profilers/callgrind/dump_dir.h \
	agent/profilers/callgrind/dumps.c agent/profilers/callgrind/dumps.h \
	agent/profilers/callgrind/handlers.c agent/profilers/callgrind/handlers.h \
	agent/profilers/callgrind/sigreturn.h \
	agent/profilers/callgrind/valgrind_options.c agent/profilers/callgrind/valgrind_options.h
if X86_64
libprofagent_so_SOURCES += agent/profilers/callgrind/sigreturn_x86_64.c
else
libprofagent_so_SOURCES += agent/profilers/callgrind/sigreturn_aarch64.c
endif
else
libprofagent_so_SOURCES += agent/profilers/callgrind/left_out.c
endif
