libctl_a_SOURCES += ctl/base/progress.c ctl/base/progress.h
