/* The suffixes of sizes and times in settings. The client checks them, and the agent reads them. */
#pragma once

#include <stdint.h>

/* A list ends with a NULL name. Letter case doesn't matter. */
struct setting_unit {
    const char *name;
    uint64_t scale;
};

/* In bytes. */
static const struct setting_unit size_units[] = {
    {"", 1},          {"B", 1},          {"K", 1 << 10},     {"KB", 1 << 10},     {"KiB", 1 << 10},
    {"M", 1 << 20},   {"MB", 1 << 20},   {"MiB", 1 << 20},   {"G", 1 << 30},      {"GB", 1 << 30},
    {"GiB", 1 << 30}, {"T", 1ULL << 40}, {"TB", 1ULL << 40}, {"TiB", 1ULL << 40}, {0}};

/* In nanoseconds. */
static const struct setting_unit time_units[] = {
    {"", 1000000000},  {"ns", 1},          {"us", 1000},         {"ms", 1000000},
    {"s", 1000000000}, {"m", 60000000000}, {"h", 3600000000000}, {0}};
