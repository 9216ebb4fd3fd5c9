libprofagent_so_SOURCES += \
	agent/hooks/children.c agent/hooks/children.h \
	agent/hooks/confinement.c agent/hooks/confinement.h \
	agent/hooks/descriptors.c agent/hooks/descriptors.h \
	agent/hooks/exits.c agent/hooks/exits.h \
	agent/hooks/libraries.c agent/hooks/libraries.h \
	agent/hooks/sanitizer.c \
	agent/hooks/signal_masks.c \
	agent/hooks/signals.c \
	agent/hooks/syscall.c \
	agent/hooks/thread_count.c \
	agent/hooks/threads.c
