libctl_a_SOURCES += \
	ctl/base/memory.c ctl/base/memory.h \
	ctl/base/message.c ctl/base/message.h \
	ctl/cmd/command.c ctl/cmd/command.h
