libctl_a_SOURCES += \
	ctl/target/agent_path.c ctl/target/agent_path.h \
	ctl/target/agents.c ctl/target/agents.h \
	ctl/target/background.c ctl/target/background.h \
	ctl/target/child.c ctl/target/child.h \
	ctl/target/connection.c ctl/target/connection.h \
	ctl/target/heap_rates.c ctl/target/heap_rates.h \
	ctl/target/launch.c ctl/target/launch.h \
	ctl/target/process.c ctl/target/process.h \
	ctl/target/program.c ctl/target/program.h \
	ctl/target/recording_dir.c ctl/target/recording_dir.h \
	ctl/target/run_summary.c ctl/target/run_summary.h \
	ctl/target/target.c ctl/target/target.h \
	ctl/target/valgrind.c ctl/target/valgrind.h
