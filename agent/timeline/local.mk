libprofagent_so_SOURCES += \
	agent/timeline/backend.c agent/timeline/timeline.h \
	agent/timeline/kernel.c agent/timeline/kernel.h \
	agent/timeline/levels.c agent/timeline/levels.h \
	agent/timeline/news.c agent/timeline/news.h \
	agent/timeline/residency.c agent/timeline/residency.h \
	agent/timeline/resident.c agent/timeline/resident.h \
	agent/timeline/rows.c agent/timeline/rows.h \
	agent/timeline/series.c agent/timeline/series.h \
	agent/timeline/roster.c agent/timeline/roster.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/test_timeline
tests_unit_test_timeline_SOURCES = tests/unit/test_timeline.c \
	agent/base/pages.c agent/base/text.c agent/timeline/rows.c agent/timeline/series.c
tests_unit_test_timeline_CPPFLAGS = $(AGENT_CPPFLAGS)
tests_unit_test_timeline_LDADD = $(CMOCKA_LIBS) -lm
endif
