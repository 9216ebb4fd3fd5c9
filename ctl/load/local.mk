libctl_a_SOURCES += \
	ctl/load/filter.c ctl/load/filter.h \
	ctl/load/grouping.c ctl/load/grouping.h \
	ctl/load/input.c ctl/load/input.h \
	ctl/load/levels.c ctl/load/levels.h \
	ctl/load/measures.c \
	ctl/load/overhead.c ctl/load/overhead.h \
	ctl/load/plumbing.c ctl/load/plumbing.h \
	ctl/load/scope.c ctl/load/scope.h
