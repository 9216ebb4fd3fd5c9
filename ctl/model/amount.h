/* Figures as people read them: "1,200", "3.50 MiB", "41.2 ms". */
#pragma once

#include "model/profile.h"

/* Returned by value, so that a call can be an argument: printf("%s", amount(x, unit).text). */
struct amount {
    char text[48];
};

struct amount amount(double value, enum unit unit);

/* The same with a sign, for a difference. */
struct amount amount_signed(double value, enum unit unit);

/* "+5.0%", or "same", "new", "gone" or ">100x". */
struct amount amount_percent_change(double before, double after);

/* A size class by its upper bound: "17-32 B". */
struct amount amount_size_class(uint64_t bound);

/* Reads "64M", "1.5GiB", "200ms" or "1e6". K, M, G and T are powers of 1,024 for bytes, and of
 * 1,000 otherwise. Returns false if the text is no such amount. */
bool amount_parse(const char *text, enum unit unit, double *value);

const char *unit_name(enum unit unit);

/* A JSON integer if the number is whole, null if it is NAN, else a real. */
json_t *json_figure(double number);
