libprofagent_so_SOURCES += \
	agent/base/got.c agent/base/got.h \
	agent/base/library.c agent/base/library.h \
	agent/base/lock.h \
	agent/base/pages.c agent/base/pages.h \
	agent/base/self.c agent/base/self.h
