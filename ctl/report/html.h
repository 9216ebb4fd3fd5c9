/* A page as one file: the page's markup, styles and scripts, and its data. */
#pragma once

#include <jansson.h>

/* `script` is the module that draws the data, such as "page/main.js". Returns 0, or -1 with a
 * message. */
int html_write(const char *path, const char *script, const json_t *data);
