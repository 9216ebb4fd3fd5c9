/* Signals by their names, without "SIG": TERM, RTMIN+3. */
#pragma once

#include <stdbool.h>

enum { SIGNAL_NAME_MAX = 24 };

const char *signal_name(int signal, char name[SIGNAL_NAME_MAX]);

/* Takes either letter case, and "SIG" too. Returns 0 unless it names an allowed signal. */
int signal_named(const char *word, bool (*allowed)(int signal));
