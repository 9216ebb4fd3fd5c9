libprofagent_so_SOURCES += \
	agent/profilers/backend.h \
	agent/profilers/backends.c agent/profilers/backends.h \
	agent/profilers/stack_queue.c agent/profilers/stack_queue.h \
	agent/profilers/stack_sums.c agent/profilers/stack_sums.h

include agent/profilers/callgrind/local.mk
include agent/profilers/cpu/local.mk
include agent/profilers/heap/local.mk
include agent/profilers/timeline/local.mk
include agent/profilers/wall/local.mk
include agent/profilers/perf_map/local.mk
