libprofagent_so_SOURCES += agent/profilers/perf_map/backend.c
