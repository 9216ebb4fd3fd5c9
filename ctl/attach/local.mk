libctl_a_SOURCES += \
	ctl/attach/address_space.c ctl/attach/address_space.h \
	ctl/attach/agent_calls.c ctl/attach/agent_calls.h \
	ctl/attach/arch.h \
	ctl/attach/bpf.c ctl/attach/bpf.h \
	ctl/attach/file_supply.c ctl/attach/file_supply.h \
	ctl/attach/inject.c ctl/attach/inject.h \
	ctl/attach/plan.c ctl/attach/plan.h \
	ctl/attach/preflight.c ctl/attach/preflight.h \
	ctl/attach/safe_point.c ctl/attach/safe_point.h \
	ctl/attach/seccomp.c ctl/attach/seccomp.h \
	ctl/attach/stub.h \
	ctl/attach/stub_loader.c ctl/attach/stub_loader.h \
	ctl/attach/tracee.c ctl/attach/tracee.h
if X86_64
libctl_a_SOURCES += ctl/attach/arch_x86_64.c ctl/attach/stub_x86_64.S
endif
if AARCH64
libctl_a_SOURCES += ctl/attach/arch_aarch64.c ctl/attach/stub_aarch64.S
endif
