libctl_a_SOURCES += \
	ctl/recording/amend.c ctl/recording/amend.h \
	ctl/recording/checkpoints.c \
	ctl/recording/fates.c \
	ctl/recording/gaps.c ctl/recording/gaps.h \
	ctl/recording/index.c ctl/recording/index.h ctl/recording/index_reader.h \
	ctl/recording/open.c \
	ctl/recording/phases.c \
	ctl/recording/retention.c ctl/recording/retention.h \
	ctl/recording/verbs.c ctl/recording/verbs.h \
	ctl/recording/saved_symbols.c ctl/recording/saved_symbols.h \
	ctl/recording/tags.c ctl/recording/tags.h
