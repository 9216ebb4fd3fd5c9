/* Which dump or zero takes the costs of a process that has ended. For this folder alone.
 *
 * That is the next one in a relative: an ancestor, an image that an ancestor became by exec, or a
 * descendant, such as the daemon that it forked. A verb is known by a span that it ended.
 */
#pragma once

#include "recording/index.h"

struct verbs;

struct verbs *verbs_index(const struct recording *recording) NEVER_NULL;
void verbs_free(struct verbs *verbs);

/* These return NULL if there is no such verb yet. */
const struct recorded_span *verb_after(const struct verbs *verbs, uint32_t process, int64_t time);

/* For a span that an exit or an exec ended, or that was cut short. */
const struct recorded_span *verb_for_span(const struct verbs *verbs,
                                          const struct recorded_span *span);

/* The first span that the verb with a token ended, or NULL. */
const struct recorded_span *verb_with_token(const struct verbs *verbs, uint32_t machine,
                                            const char *token);
