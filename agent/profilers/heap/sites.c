#include "profilers/heap/sites.h"

#include "util/chunks.h"
#include "util/compiler.h"

struct site_chunk *site_chunks[SITES_MAX / SITE_CHUNK] LARGE;
uint16_t site_owners[SITES_MAX / SITE_BATCH] LARGE;

static uint32_t first;
static _Atomic uint32_t end = SITE_BATCH;

/* After a fork the parent's sites stay mapped, in case the fork interrupted a hook. */
void sites_begin(void)
{
    first = end;
}

uint32_t sites_first(void)
{
    return first;
}

uint32_t sites_end(void)
{
    return end;
}

uint32_t sites_reserve(uint16_t owner)
{
    uint32_t id = end;
    if (id == SITES_MAX || !chunk_ensure(site_chunks, id / SITE_CHUNK, sizeof(struct site_chunk)))
        return SITE_NONE;
    site_owners[id / SITE_BATCH] = owner;
    end = id + SITE_BATCH;
    return id;
}
