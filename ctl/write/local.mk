libctl_a_SOURCES += \
	ctl/write/callgrind.c \
	ctl/write/export.c ctl/write/export.h \
	ctl/write/listing.h \
	ctl/write/listing_instructions.c \
	ctl/write/listing_source.c \
	ctl/write/lock_table.c ctl/write/lock_table.h \
	ctl/write/out_file.c ctl/write/out_file.h \
	ctl/write/output.c \
	ctl/write/pprof.c \
	ctl/write/rounding.h \
	ctl/write/stacks.c \
	ctl/write/summary.c ctl/write/summary.h \
	ctl/write/table.c ctl/write/table.h \
	ctl/write/table_layout.c \
	ctl/write/trace.c \
	ctl/write/usage_table.c ctl/write/usage_table.h
