/* A long JSON array of numbers, packed into a few bytes each until the page is written. As
 * jansson's values, the stacks of a large profile would take gigabytes. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/memory.h"

NAMED_VECTOR(number_list, unsigned char); /* zero it to begin with */

void number_list_add(struct number_list *list, double number);

/* Frees the list. The value stands for its array, but only number_list_dump() can write it. */
json_t *number_list_finish(struct number_list *list);

/* Like json_dump_callback(), in the compact form, for data that may hold such lists. */
void number_list_dump(const json_t *data, json_dump_callback_t write, void *context);
