libprofagent_so_SOURCES += \
	agent/profilers/timeline/backend.c \
	agent/profilers/timeline/memory_series.c agent/profilers/timeline/memory_series.h \
	agent/profilers/timeline/resident_pages.c agent/profilers/timeline/resident_pages.h \
	agent/profilers/timeline/resident_split.c agent/profilers/timeline/resident_split.h \
	agent/profilers/timeline/rows.c agent/profilers/timeline/rows.h \
	agent/profilers/timeline/series.c agent/profilers/timeline/series.h \
	agent/profilers/timeline/thread_events.c agent/profilers/timeline/thread_events.h \
	agent/profilers/timeline/thread_table.c agent/profilers/timeline/thread_table.h
