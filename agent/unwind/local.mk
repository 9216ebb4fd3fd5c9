libprofagent_so_SOURCES += \
	agent/unwind/bytes.h \
	agent/unwind/caller.h \
	agent/unwind/cfi.c agent/unwind/cfi.h \
	agent/unwind/expression.c agent/unwind/expression.h \
	agent/unwind/libunwind.c agent/unwind/libunwind.h \
	agent/unwind/machine_code.h $(UNWIND_ARCH_SOURCES) \
	agent/unwind/memory.c agent/unwind/memory.h \
	agent/unwind/proof.h \
	agent/unwind/registers.h \
	agent/unwind/rules.c agent/unwind/rules.h \
	agent/unwind/stacks.c agent/unwind/stacks.h \
	agent/unwind/step_cache.h \
	agent/unwind/tables.c agent/unwind/tables.h \
	agent/unwind/unwinder.c agent/unwind/unwinder.h \
	agent/unwind/walk.c agent/unwind/walk.h

UNWIND_ARCH_SOURCES =
if X86_64
UNWIND_ARCH_SOURCES += agent/unwind/machine_code_x86_64.c
endif
if AARCH64
UNWIND_ARCH_SOURCES += agent/unwind/machine_code_aarch64.c
endif
