include_HEADERS += include/profctl.h
libprofagent_so_SOURCES += \
	include/allocators.h \
	include/late.h \
	include/layout.h \
	include/old_glibc.h \
	include/pprof_fields.h \
	include/protocol.h \
	include/units.h \
	include/waits.h
