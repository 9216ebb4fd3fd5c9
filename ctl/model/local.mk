libctl_a_SOURCES += \
	ctl/model/amount.c ctl/model/amount.h \
	ctl/model/extract.c ctl/model/extract.h \
	ctl/model/graph.c ctl/model/graph.h \
	ctl/model/metrics.c ctl/model/metrics.h \
	ctl/model/names.c ctl/model/names.h \
	ctl/model/patterns.c ctl/model/patterns.h \
	ctl/model/profile.c ctl/model/profile.h \
	ctl/model/rewrite.c ctl/model/rewrite.h \
	ctl/model/stack.c ctl/model/stack.h
