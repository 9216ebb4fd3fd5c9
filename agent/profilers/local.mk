libprofagent_so_SOURCES += \
	agent/profilers/backend.h \
	agent/profilers/backends.c agent/profilers/backends.h

include agent/profilers/callgrind/local.mk
include agent/profilers/cpu/local.mk
include agent/profilers/heap/local.mk
include agent/profilers/timeline/local.mk
