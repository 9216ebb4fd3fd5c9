if CLIENT
pkglibexec_PROGRAMS += profctl-serve
endif
profctl_serve_SOURCES = \
	ctl/cmd/serve.c ctl/cmd/serve_main.c \
	ctl/serve/heap_counters.c ctl/serve/heap_counters.h \
	ctl/serve/routes.c ctl/serve/routes.h \
	ctl/serve/scrape.c ctl/serve/scrape.h \
	ctl/serve/go_profile.c ctl/serve/go_profile.h
profctl_serve_CPPFLAGS = $(CTL_CPPFLAGS) $(MICROHTTPD_CFLAGS)
profctl_serve_LDADD = $(CTL_LIBS) $(MICROHTTPD_LIBS)
