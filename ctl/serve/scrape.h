/* A tree's profile as it is now, in pprof's format and with names.
 *
 * The protocol's `peek` shows the phase so far, and changes nothing.
 * Any thread may call these.
 */
#pragma once

#include "target/target.h"

/* The caller frees the bytes, or else the error. */
struct scrape {
    char *bytes;
    size_t size;
    char *error;
};

/* `shown` is the sample type that viewers open. */
struct scrape scrape_heap(const struct selector *selector, const char *shown);

/* Takes that many seconds. */
struct scrape scrape_cpu(const struct selector *selector, double seconds);
