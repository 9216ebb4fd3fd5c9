libprofagent_so_SOURCES += \
	agent/entry/api.c \
	agent/entry/attach.c \
	agent/entry/startup.c agent/entry/startup.h
