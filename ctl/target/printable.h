/* Names and messages come from other processes, and must not drive the terminal. */
#pragma once

/* A copy with "?" for each control character. Takes NULL as an empty string. Free it. */
char *printable(const char *text);
