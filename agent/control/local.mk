libprofagent_so_SOURCES += \
	agent/control/agent_thread.c agent/control/agent_thread.h \
	agent/control/command_lock.c agent/control/command_lock.h \
	agent/control/commands.c agent/control/commands.h \
	agent/control/connection.c agent/control/connection.h \
	agent/control/exec_state.c agent/control/exec_state.h \
	agent/control/forks.c agent/control/forks.h \
	agent/control/libev.c agent/control/libev.h \
	agent/control/lifecycle.c agent/control/lifecycle.h \
	agent/control/listener.c agent/control/listener.h \
	agent/control/periodic.c agent/control/periodic.h \
	agent/control/profilers.c agent/control/profilers.h \
	agent/control/request.c agent/control/request.h \
	agent/control/server.c agent/control/server.h \
	agent/control/signals.c agent/control/signals.h \
	agent/control/socket_dir.c agent/control/socket_dir.h \
	agent/control/status.c agent/control/status.h
