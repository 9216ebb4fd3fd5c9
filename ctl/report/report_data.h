/* Everything that the page shows: ReportData in page/types.d.ts. */
#pragma once

#include "report/subject.h"

/* `by` says what a row is. Returns NULL, with a message, on failure. */
json_t *report_data(struct subject *subject, const char *by);
