# Needs clang and its runtime libraries. What it finds is kept in readers-corpus for the next run.
.PHONY: fuzz-readers
CLEANFILES += readers-fuzzer
fuzz-readers:
	clang -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -I. $(CTL_CPPFLAGS) \
		$(srcdir)/tests/fuzz/readers.c $(srcdir)/ctl/base/*.c $(srcdir)/ctl/model/*.c \
		$(srcdir)/ctl/read/*.c $(srcdir)/ctl/symbol/*.c $(srcdir)/ctl/analyze/*.c \
		$(srcdir)/ctl/recording/*.c $(srcdir)/ctl/load/*.c \
		$(srcdir)/ctl/write/*.c $(CLIENT_LIBS) -liberty -lm -o readers-fuzzer
	$(MKDIR_P) readers-corpus
	gzip -dc $(srcdir)/tests/data/format-1/*.2.heap.pb.gz > readers-corpus/heap
	cp $(srcdir)/tests/data/format-1/*.prof $(srcdir)/tests/data/profiles/* readers-corpus
	./readers-fuzzer -close_fd_mask=2 -timeout=10 -max_len=8000 \
		-max_total_time=$${FUZZ_SECONDS:-60} readers-corpus
