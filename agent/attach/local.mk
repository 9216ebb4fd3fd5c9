libprofagent_so_SOURCES += \
	agent/attach/attach.c agent/attach/attach.h \
	agent/attach/calls.c agent/attach/calls.h \
	agent/attach/redirect.c agent/attach/redirect.h \
	include/late.h
include_HEADERS += include/profctl.h
