libprofagent_so_SOURCES += \
	agent/util/arch.h \
	agent/util/arch_aarch64.h \
	agent/util/arch_x86_64.h \
	agent/util/chunks.h \
	agent/util/clock.h \
	agent/util/compiler.h \
	agent/util/failure.c agent/util/failure.h \
	agent/util/hash.h \
	agent/util/lock.h \
	agent/util/options.c agent/util/options.h \
	agent/util/pages.c agent/util/pages.h \
	agent/util/self.c agent/util/self.h \
	agent/util/settings.c agent/util/settings.h \
	agent/util/text.c agent/util/text.h

libprofagent_so_SOURCES += agent/util/own_stack.h $(OWN_STACK_SOURCES)
OWN_STACK_SOURCES =
if X86_64
OWN_STACK_SOURCES += agent/util/own_stack_x86_64.c
endif
if AARCH64
OWN_STACK_SOURCES += agent/util/own_stack_aarch64.c
endif
