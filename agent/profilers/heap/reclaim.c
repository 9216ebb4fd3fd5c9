#include "profilers/heap/reclaim.h"

#include "profilers/heap/thread_state.h"
#include "unwind/stacks.h"
#include "unwind/tables.h"

void reclaim_idle_sites(const struct snapshot *snapshot)
{
    bool any = false;
    if (!tables_lock())
        return;
    for (size_t i = 0; i < heap_threads_count(); i++) {
        any |= heap_threads_at(i)->reclaimable_sites.used > 0;
        site_map_clear(&heap_threads_at(i)->reclaimable_sites);
    }
    for (uint32_t id = sites_first(); any && id < sites_end(); id++) {
        struct site_identity *identity = site_identity(id);
        if (__atomic_load_n(&identity->stack, __ATOMIC_ACQUIRE) == NODE_NONE ||
            identity->kind == SITE_EXACT || identity->kind == SITE_POOL)
            continue;
        struct heap_thread *owner = heap_threads_at(site_owner(id));
        if (snapshot_is_idle(snapshot, id)) {
            identity->stack = NODE_NONE;
            snapshot_clear_site(id);
            site_at(id)->successor = owner->first_reclaimed;
            owner->first_reclaimed = id;
        } else {
            site_map_add(&owner->reclaimable_sites, id);
            stacks_keep(identity->stack);
        }
    }
    stacks_reclaim();
    tables_unlock();
}
