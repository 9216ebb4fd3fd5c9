libprofagent_so_SOURCES += \
	agent/os/descriptor.c agent/os/descriptor.h \
	agent/os/exports.c agent/os/exports.h \
	agent/os/glibc.c agent/os/glibc.h agent/os/glibc_locks.h \
	agent/os/got.c agent/os/got.h \
	agent/os/helper_thread.c agent/os/helper_thread.h \
	agent/os/idleness.c agent/os/idleness.h \
	agent/os/imports.c agent/os/imports.h \
	agent/os/library.c agent/os/library.h \
	agent/os/link_maps.c agent/os/link_maps.h \
	agent/os/helper_process.c agent/os/helper_process.h \
	agent/os/modules.c agent/os/modules.h \
	agent/os/musl.c agent/os/musl.h \
	agent/os/next.c agent/os/next.h \
	agent/os/object.c agent/os/object.h \
	agent/os/objects.c agent/os/objects.h \
	agent/os/patch.c agent/os/patch.h \
	agent/os/pause.c agent/os/pause.h \
	agent/os/proc.c agent/os/proc.h \
	agent/os/process.c agent/os/process.h \
	agent/os/program_handlers.c agent/os/program_handlers.h \
	agent/os/raw_thread.c agent/os/raw_thread.h \
	agent/os/readable.h \
	agent/os/rebind.c agent/os/rebind.h \
	agent/os/redirect.c agent/os/redirect.h \
	agent/os/reserved_signal.c agent/os/reserved_signal.h \
	agent/os/signal_context.h \
	agent/os/signal_mask.h \
	agent/os/slow_path.c agent/os/slow_path.h \
	agent/os/signal_names.c agent/os/signal_names.h \
	agent/os/signal_stack.c agent/os/signal_stack.h \
	agent/os/sleep_restart.h \
	agent/os/stand_ins.c agent/os/stand_ins.h \
	agent/os/symbols.c agent/os/symbols.h \
	agent/os/tcb.h \
	agent/os/thread_registry.c agent/os/thread_registry.h \
	agent/os/threads.c agent/os/threads.h \
	agent/os/unloading.c agent/os/unloading.h
libprofagent_so_SOURCES += $(OS_ARCH_SOURCES)

if X86_64
OS_ARCH_SOURCES = \
	agent/os/reserved_signal_x86_64.c \
	agent/os/patch_x86_64.c agent/os/x86_instruction.c agent/os/x86_instruction.h \
	agent/os/pause_x86_64.c \
	agent/os/signal_context_x86_64.c \
	agent/os/sleep_restart_x86_64.c \
	agent/os/syscall_number_x86_64.c \
	agent/os/syscall_number_x86_64.h \
	agent/os/tcb_x86_64.c
else
OS_ARCH_SOURCES = \
	agent/os/reserved_signal_aarch64.c \
	agent/os/patch_aarch64.c \
	agent/os/pause_aarch64.c \
	agent/os/signal_context_aarch64.c \
	agent/os/sleep_restart_aarch64.c \
	agent/os/tcb_aarch64.c
endif
