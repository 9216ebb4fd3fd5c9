include_HEADERS += include/profctl.h
libprofagent_so_SOURCES += \
	include/late.h \
	include/layout.h \
	include/pprof_fields.h \
	include/protocol.h \
	include/units.h
