libctl_a_SOURCES += \
	ctl/timeline/allocator.c ctl/timeline/allocator.h \
	ctl/timeline/phase_usage.c ctl/timeline/phase_usage.h \
	ctl/timeline/resident.c ctl/timeline/resident.h \
	ctl/timeline/timeline.c ctl/timeline/timeline.h \
	ctl/timeline/trace.c ctl/timeline/trace.h \
	ctl/timeline/usage.c ctl/timeline/usage.h
