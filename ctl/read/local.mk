libctl_a_SOURCES += \
	ctl/read/callgrind.c ctl/read/callgrind.h \
	ctl/read/callgrind_header.c \
	ctl/read/callgrind_names.c \
	ctl/read/folded.c \
	ctl/read/formats.c \
	ctl/read/gperftools.c \
	ctl/read/heap_text.c \
	ctl/read/heaptrack.c \
	ctl/read/memory_map.c ctl/read/memory_map.h \
	ctl/read/perf_line.c ctl/read/perf_line.h \
	ctl/read/perf_script.c \
	ctl/read/pprof.c ctl/read/pprof_reader.h \
	ctl/read/pprof_samples.c \
	ctl/read/reader.c ctl/read/reader.h \
	ctl/read/wire.h
