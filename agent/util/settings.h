/* The PROFCTL_ variables, copied as the agent loads: programs clear and overwrite their own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void settings_load(void);

/* The value of a variable such as ENV_HEAP, or NULL if it is unset or empty. */
const char *setting(const char *variable);

/* Whether it is set to anything but 0. */
bool setting_is_on(const char *variable);

/* Splits a value, which may be NULL, at commas and spaces. It leaves out the word "none". */
void setting_each_word(const char *list, void (*take)(char *word));

/* "256K", "1.5G", "4096": powers of 1,024, in either case, with an optional "B" or "iB". */
bool parse_size(const char *text, uint64_t *bytes);

/* "250ms", "10s", "5m", "1.5h"; a bare number is seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds);
