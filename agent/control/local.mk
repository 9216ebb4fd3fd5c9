libprofagent_so_SOURCES += \
	include/layout.h include/protocol.h \
	agent/base/backend.c agent/base/backend.h \
	agent/base/clock.h \
	agent/base/descriptor.c agent/base/descriptor.h \
	agent/base/modules.c agent/base/modules.h \
	agent/base/next.c agent/base/next.h \
	agent/base/note.c agent/base/note.h \
	agent/base/part.c agent/base/part.h \
	agent/base/process.c agent/base/process.h \
	agent/base/recording.c agent/base/recording.h \
	agent/base/settings.c agent/base/settings.h \
	agent/base/text.c agent/base/text.h \
	agent/control/control.h
