libprofagent_so_SOURCES += \
	agent/output/checkpoint.c agent/output/checkpoint.h \
	agent/output/deflate.c agent/output/deflate.h \
	agent/output/gzip.c agent/output/gzip.h \
	agent/output/huffman.c agent/output/huffman.h \
	agent/output/note.c agent/output/note.h \
	agent/output/part.c agent/output/part.h \
	agent/output/pprof.c agent/output/pprof.h \
	agent/output/recording.c agent/output/recording.h \
	agent/output/shared_file.c agent/output/shared_file.h \
	agent/output/span.h
