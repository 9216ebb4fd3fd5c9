libctl_a_SOURCES += \
	ctl/symbol/address_table.c ctl/symbol/address_table.h \
	ctl/symbol/binary.c ctl/symbol/binary.h \
	ctl/symbol/debug_info.c ctl/symbol/debug_info.h \
	ctl/symbol/deleted_file.c ctl/symbol/deleted_file.h \
	ctl/symbol/disassemble.c ctl/symbol/disassemble.h \
	ctl/symbol/dwarf_cursor.h \
	ctl/symbol/dwarf_names.c ctl/symbol/dwarf_names.h \
	ctl/symbol/line_header.c ctl/symbol/line_header.h \
	ctl/symbol/line_table.c ctl/symbol/line_table.h \
	ctl/symbol/symbol_table.c ctl/symbol/symbol_table.h \
	ctl/symbol/symbolizer.c ctl/symbol/symbolizer.h \
	ctl/symbol/zstd_sections.c ctl/symbol/zstd_sections.h
