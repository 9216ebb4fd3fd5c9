libctl_a_SOURCES += \
	ctl/analyze/diff.h \
	ctl/analyze/functions.h \
	ctl/analyze/quality.h \
	ctl/analyze/unfold.h \
	ctl/cmd/reading.h \
	ctl/model/amount.h \
	ctl/model/id_map.h \
	ctl/model/intern.h \
	ctl/model/profile.h \
	ctl/read/input.h \
	ctl/read/recording.h \
	ctl/symbol/save.h \
	ctl/symbol/symbolizer.h \
	ctl/write/export.h \
	ctl/write/table.h

profctl_SOURCES +=
