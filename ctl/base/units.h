/* Numbers as the user types them. Each parser returns false unless the whole text is one number.
 * A blank may precede a suffix, and letter case doesn't matter. */
#pragma once

#include <stdbool.h>

/* With no fraction or suffix: "4242". */
bool units_parse_whole(const char *text, double *value);

/* "1.5", "1e6" or "64M". K, M, G and T are powers of 1,000. */
bool units_parse_count(const char *text, double *value);

/* "4096", "64M" or "1.5GiB". K, M, G and T are powers of 1,024. */
bool units_parse_size(const char *text, double *bytes);

/* A number of ns, us, ms, s, m or h; with no suffix, of seconds. It may be "inf". */
bool units_parse_duration(const char *text, double *nanoseconds);
