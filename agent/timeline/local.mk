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
