libprofagent_so_SOURCES += \
	agent/profilers/wall/backend.c \
	agent/profilers/wall/file.c agent/profilers/wall/file.h \
	agent/profilers/wall/futex_hook.c agent/profilers/wall/futex_hook.h \
	agent/profilers/wall/lives.c agent/profilers/wall/lives.h \
	agent/profilers/wall/lock_hooks.c agent/profilers/wall/lock_hooks.h \
	agent/profilers/wall/locks.c agent/profilers/wall/locks.h \
	agent/profilers/wall/pace.c agent/profilers/wall/pace.h \
	agent/profilers/wall/reasons.c agent/profilers/wall/reasons.h \
	agent/profilers/wall/sleeper.c agent/profilers/wall/sleeper.h \
	agent/profilers/wall/tally.c agent/profilers/wall/tally.h
