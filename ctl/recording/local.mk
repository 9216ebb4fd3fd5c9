libctl_a_SOURCES += \
	ctl/recording/index.c ctl/recording/index.h \
	ctl/recording/phases.c ctl/recording/phases.h \
	ctl/recording/saved_symbols.c ctl/recording/saved_symbols.h \
	ctl/recording/tags.c ctl/recording/tags.h
