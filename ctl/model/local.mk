libctl_a_SOURCES += \
	ctl/model/amount.c ctl/model/amount.h \
	ctl/model/id_map.c ctl/model/id_map.h \
	ctl/model/intern.c ctl/model/intern.h \
	ctl/model/names.c ctl/model/names.h \
	ctl/model/patterns.c ctl/model/patterns.h \
	ctl/model/profile.c ctl/model/profile.h \
	ctl/model/rewrite.c ctl/model/rewrite.h \
	ctl/model/stack.c ctl/model/stack.h
