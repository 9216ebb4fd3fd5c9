libctl_a_SOURCES += \
	ctl/base/copy.c ctl/base/copy.h \
	ctl/base/file.c ctl/base/file.h \
	ctl/base/id_map.c ctl/base/id_map.h \
	ctl/base/in_root.c ctl/base/in_root.h \
	ctl/base/intern.c ctl/base/intern.h \
	ctl/base/lines.c ctl/base/lines.h \
	ctl/base/memory.c ctl/base/memory.h \
	ctl/base/message.c ctl/base/message.h \
	ctl/base/progress.c ctl/base/progress.h \
	ctl/base/quote.c ctl/base/quote.h \
	ctl/base/sentences.c ctl/base/sentences.h \
	ctl/base/text.h \
	ctl/base/units.c ctl/base/units.h \
	ctl/base/untrusted.c ctl/base/untrusted.h
