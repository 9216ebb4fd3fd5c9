libctl_a_SOURCES += \
	ctl/read/callgrind.c ctl/read/callgrind.h \
	ctl/read/callgrind_header.c \
	ctl/read/folded.c \
	ctl/read/formats.c \
	ctl/read/gperftools.c \
	ctl/read/perf_script.c \
	ctl/read/pprof.c \
	ctl/read/reader.c ctl/read/reader.h \
	ctl/read/wire.h
