#include "write/export.h"

#define AS_ROW(name, takes, write) {name, takes, write},
#define AS_FIRST_CHOICE(name, takes, write) name
#define AS_NEXT_CHOICE(name, takes, write) "|" name

const struct export_format export_formats[] = {EXPORT_FORMATS(AS_ROW, AS_ROW)};
const char export_format_choices[] = EXPORT_FORMATS(AS_FIRST_CHOICE, AS_NEXT_CHOICE);
