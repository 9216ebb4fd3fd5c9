libprofagent_so_SOURCES += \
	agent/entry/api.c \
	agent/entry/attach.c \
	agent/entry/program_filter.c agent/entry/program_filter.h \
	agent/entry/startup.c agent/entry/startup.h
