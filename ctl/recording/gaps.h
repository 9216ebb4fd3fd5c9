/* Finds whose costs each phase lacks, and says why in a sentence. For phases.c alone. */
#pragma once

#include "recording/verbs.h"

/* Call it once the spans have their phases. */
void gaps_find(struct recording *recording, const struct verbs *verbs);
