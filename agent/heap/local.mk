libprofagent_so_SOURCES += agent/base/self.c agent/base/self.h
