/* The profile in a reply to "peek". */
#pragma once

#include "load/view.h"
#include "target/connection.h"

/* The details of its part, as in an index line; NULL if there is nothing to show yet. */
json_t *peek_details(const struct reply *reply);

/* For a reply that has a part. Returns NULL, with a message, if that can't be read. */
struct profile *peek_load(const struct reply *reply, const struct selection *selection,
                          struct symbolizer *symbolizer);
