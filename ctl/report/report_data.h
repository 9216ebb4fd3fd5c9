/* Everything that the page shows: ReportData in page/types.d.ts. */
#pragma once

#include "report/subject.h"

/* Returns NULL, with a message, on failure. */
json_t *report_data(struct subject *subject);
