# What commands share. A command's own file is part of the program, so that the linker lists it.
libctl_a_SOURCES += \
	ctl/cmd/agent_settings.c ctl/cmd/agent_settings.h \
	ctl/cmd/command.c ctl/cmd/command.h \
	ctl/cmd/input_flags.c ctl/cmd/input_flags.h \
	ctl/cmd/target_flags.c ctl/cmd/target_flags.h

profctl_SOURCES += \
	ctl/cmd/agent_path.c \
	ctl/cmd/annotate.c \
	ctl/cmd/attach.c \
	ctl/cmd/callers.c \
	ctl/cmd/check.c \
	ctl/cmd/compared_input.c ctl/cmd/compared_input.h \
	ctl/cmd/completion.c \
	ctl/cmd/detach.c \
	ctl/cmd/diff.c \
	ctl/cmd/export.c \
	ctl/cmd/flame.c \
	ctl/cmd/leaks.c \
	ctl/cmd/patch_flags.c ctl/cmd/patch_flags.h \
	ctl/cmd/phase.c \
	ctl/cmd/phases.c \
	ctl/cmd/report.c \
	ctl/cmd/run.c \
	ctl/cmd/serve.c ctl/cmd/serve.h ctl/cmd/serve_exec.c \
	ctl/cmd/sizes.c \
	ctl/cmd/status.c \
	ctl/cmd/summary.c \
	ctl/cmd/threads.c \
	ctl/cmd/top.c \
	ctl/cmd/trend.c \
	ctl/cmd/typed_flags.c ctl/cmd/typed_flags.h \
	ctl/cmd/verbs.c \
	ctl/cmd/watch.c \
	ctl/cmd/work_flag.c ctl/cmd/work_flag.h
