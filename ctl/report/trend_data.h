/* A history as JSON: what `trend --json` prints, and TrendData in page/types.d.ts. */
#pragma once

#include "analyze/trend_findings.h"

json_t *trend_data(const struct history *history, const struct trend_findings *findings);
