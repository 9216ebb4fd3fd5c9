libprofagent_so_SOURCES += \
	agent/unwind/caller.h \
	agent/unwind/cfi.c agent/unwind/cfi.h \
	agent/unwind/fallback.c agent/unwind/fallback.h \
	agent/unwind/libunwind.c agent/unwind/libunwind.h \
	agent/unwind/proof.h \
	agent/unwind/rules.c agent/unwind/rules.h \
	agent/unwind/stacks.c agent/unwind/stacks.h \
	agent/unwind/tables.c agent/unwind/tables.h \
	agent/unwind/walk.c agent/unwind/walk.h
