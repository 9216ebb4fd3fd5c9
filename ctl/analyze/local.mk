libctl_a_SOURCES += \
	ctl/analyze/allocator.c ctl/analyze/allocator.h \
	ctl/analyze/categories.c ctl/analyze/categories.h \
	ctl/analyze/causes.c ctl/analyze/causes.h \
	ctl/analyze/diff.c ctl/analyze/diff.h \
	ctl/analyze/functions.c ctl/analyze/functions.h \
	ctl/analyze/inlining.c ctl/analyze/inlining.h \
	ctl/analyze/leaks.c ctl/analyze/leaks.h \
	ctl/analyze/limits.c ctl/analyze/limits.h \
	ctl/analyze/neighbours.c ctl/analyze/neighbours.h \
	ctl/analyze/noise.c ctl/analyze/noise.h \
	ctl/analyze/positions.c ctl/analyze/positions.h \
	ctl/analyze/quality.c ctl/analyze/quality.h \
	ctl/analyze/resident.c ctl/analyze/resident.h \
	ctl/analyze/rule_files.c ctl/analyze/rule_files.h \
	ctl/analyze/sizes.c ctl/analyze/sizes.h \
	ctl/analyze/usage.c ctl/analyze/usage.h
