libctl_a_SOURCES += \
	ctl/load/caveats.c ctl/load/caveats.h \
	ctl/load/filter.c ctl/load/filter.h \
	ctl/load/generated.c ctl/load/generated.h \
	ctl/load/grouping.c ctl/load/grouping.h \
	ctl/load/incomplete.c ctl/load/incomplete.h \
	ctl/load/input.c ctl/load/input.h \
	ctl/load/levels.c ctl/load/levels.h \
	ctl/load/measures.c \
	ctl/load/overhead.c ctl/load/overhead.h \
	ctl/load/own_code.c ctl/load/own_code.h \
	ctl/load/perf_data.c ctl/load/perf_data.h \
	ctl/load/plumbing.c ctl/load/plumbing.h \
	ctl/load/prune.c ctl/load/prune.h \
	ctl/load/selection.c ctl/load/selection.h \
	ctl/load/short_timeline.c ctl/load/short_timeline.h \
	ctl/load/suppressions.c ctl/load/suppressions.h \
	ctl/load/tasks.c ctl/load/tasks.h \
	ctl/load/timeline.c ctl/load/timeline.h \
	ctl/load/unfold.c ctl/load/unfold.h \
	ctl/load/view.c ctl/load/view.h \
	ctl/load/waits.c ctl/load/waits.h \
	ctl/load/work.c ctl/load/work.h
