#include "unwind/walk.h"

#include "os/slow_path.h"
#include "unwind/unwinder.h"

enum { WHOLE_ROOT = 1, TRUNCATED_ROOT = 2 };

static struct frame *start_at_root(struct walker *walker, bool truncated)
{
    static const uintptr_t constant;
    for (int i = 0; !walker->innermost && i < PROOF_STRIDE; i++)
        check_set(&walker->checks[CHECKS_MAX + i], &constant);
    walker->truncated = truncated;
    *walk_root(walker) = (struct frame){
        .sp = UINTPTR_MAX,
        .first_check = &walker->checks[CHECKS_MAX],
        .hash = hash_combine(0, truncated ? TRUNCATED_ROOT : WHOLE_ROOT),
    };
    return walker->innermost = walk_root(walker);
}

ALWAYS_INLINE uint64_t set_location(struct frame *frame, uint32_t location, uint64_t outer_hash)
{
    frame->location = location;
    frame->node = 0;
    return frame->hash = LIKELY(location != LOCATION_HIDDEN) ? hash_combine(outer_hash, location)
                                                             : outer_hash;
}

ALWAYS_INLINE const uintptr_t *slot(uintptr_t cfa, int32_t offset)
{
    return (const uintptr_t *)(cfa + offset);
}

/* Moves the fresh frames, which end before `fresh`, inside `frame`. Returns the stack's hash. */
ALWAYS_INLINE uint64_t push_fresh(struct walker *walker, struct frame *frame,
                                  const struct fresh_frame *fresh)
{
    struct check *check = frame->first_check;
    uint64_t hash = frame->hash;
    uintptr_t fp = frame->fp;
    for (uintptr_t cfa = fresh->sp; fresh != walker->fresh; cfa = fresh->sp) {
        const struct rule *rule = (--fresh)->rule;
        if (LIKELY((rule->step.kind | fp) == STEP_FROM_SP)) {
            check_set(--check, slot(cfa, rule->step.ra_offset));
        } else if (rule->step.kind != STEP_OUTERMOST) {
            if (fp && rule->step.fp_offset) {
                check_set(--check, slot(cfa, rule->step.fp_offset));
                fp = 0;
            }
            check_set(--check, slot(cfa, rule->step.ra_offset));
            fp = rule->step.kind == STEP_FROM_FP ? cfa - rule->step.cfa_offset : fp;
        }
        frame--;
        frame->return_address = fresh->return_address;
        frame->sp = fresh->sp;
        frame->fp = fp;
        frame->first_check = check;
        hash = set_location(frame, rule->location, hash);
    }
    if (fp)
        check_set(--check, &walker->caller.frame[0]);
    walker->first_check = check;
    walker->innermost = frame;
    walker->proven = true;
    return hash;
}

/* A fresh frame's frame pointer. Most code needs none, so a walk doesn't carry it along. */
ALWAYS_INLINE uintptr_t fp_of(const struct walker *walker, const struct fresh_frame *fresh)
{
    for (; fresh != walker->fresh; fresh--)
        if (fresh[-1].rule->step.fp_offset)
            return *slot(fresh->sp, fresh[-1].rule->step.fp_offset);
    return walker->caller.frame[0];
}

/* Whether there is room inside `old` for the frames before `fresh`. Bytes spare two divisions. */
ALWAYS_INLINE bool fits(const struct walker *walker, const struct frame *old,
                        const struct fresh_frame *fresh)
{
    _Static_assert(sizeof(*old) == 2 * sizeof(*fresh), "the sizes are compared");
    return (const char *)old - (const char *)walker->frames >=
           2 * ((const char *)fresh - (const char *)walker->fresh);
}

/* Whether the rest of the stack is the last one's, from `*old` outward. Moves `*old` past the
 * frames that can't be the place to join. */
ALWAYS_INLINE bool joins(struct walker *walker, struct frame **old, const struct fresh_frame *fresh)
{
    while ((*old)->sp < fresh->sp)
        ++*old;
    if ((*old)->sp != fresh->sp || (*old)->return_address != fresh->return_address ||
        ((*old)->fp && (*old)->fp != fp_of(walker, fresh)) || UNLIKELY(!fits(walker, *old, fresh)))
        return false;
    const struct check *failed = proof_run((*old)->first_check, &walker->checks[CHECKS_MAX]);
    while (failed && (*old)->first_check <= failed)
        ++*old;
    return !failed;
}

/* Returns false at a frame that the rules don't cover. */
ALWAYS_INLINE bool walk_by_rules(struct walker *walker, bool learning, uint64_t *hash)
{
    const struct rule_table *table = rules_current();
    struct frame *old = walker->innermost;
    struct fresh_frame *fresh = walker->fresh;
    uintptr_t return_address = arch_code_address(walker->caller.frame[1]), sp = walker->caller.sp;
    for (;;) {
        fresh->return_address = return_address;
        fresh->sp = sp;
        if (UNLIKELY(!return_address || fresh == walker->fresh + DEPTH_MAX)) {
            old = start_at_root(walker, return_address != 0);
            break;
        }
        if (joins(walker, &old, fresh))
            break;
        const struct rule *rule =
            learning ? rules_learn(return_address) : rules_find_in(table, return_address);
        if (UNLIKELY(!rule))
            return false;
        fresh->rule = rule;
        if (LIKELY(rule->step.kind == STEP_FROM_SP)) {
            sp += rule->step.cfa_offset;
        } else if (rule->step.kind == STEP_FROM_FP) {
            uintptr_t cfa = fp_of(walker, fresh) + rule->step.cfa_offset;
            if (UNLIKELY(cfa - sp - 1 >= STEP_BYTES_MAX))
                return false;
            sp = cfa;
        } else if (rule->step.kind == STEP_OUTERMOST) {
            fresh++;
            old = start_at_root(walker, false);
            break;
        } else {
            return false;
        }
        return_address = arch_code_address(*slot(sp, rule->step.ra_offset));
        fresh++;
    }
    *hash = push_fresh(walker, old, fresh);
    return true;
}

static void walk_by_unwinder(struct walker *walker)
{
    struct registers start = registers_of_caller(walker->caller);
    struct backtrace trace = unwind(&start, NULL, walker->addresses, DEPTH_MAX);
    /* What is on this thread's stack stays loaded, so the rules can catch up with that much. */
    if (unloading_in_progress()) {
        modules_confirm(trace.addresses, trace.depth);
        rules_forget_unloaded();
    }
    struct frame *frame = start_at_root(walker, trace.truncated);
    for (size_t i = trace.depth; i-- > 0;) {
        const struct rule *rule = rules_learn(trace.addresses[i]);
        if (rule)
            set_location(frame - 1, rule->location, frame->hash);
        frame = rule ? frame - 1 : start_at_root(walker, true);
    }
    walker->innermost = frame;
    walker->proven = false;
}

static void walk_learning(void *pointer)
{
    struct walker *walker = pointer;
    if (unloading_in_progress() || !walk_by_rules(walker, true, &(uint64_t){0}))
        walk_by_unwinder(walker);
}

static NO_INLINE uint64_t walk_slowly(struct walker *walker)
{
    slow_path_call(walk_learning, walker);
    return walker->innermost->hash;
}

static NO_INLINE uint64_t walk_onward(struct walker *walker)
{
    uint64_t hash;
    return LIKELY(walk_by_rules(walker, false, &hash)) ? hash : walk_slowly(walker);
}

static NO_INLINE uint64_t walk_afresh(struct walker *walker)
{
    start_at_root(walker, false);
    walker->generation = unloading_generation();
    return unloading_in_progress() ? walk_slowly(walker) : walk_onward(walker);
}

uint64_t walk_stack(struct walker *walker, struct caller caller)
{
    walker->caller = caller;
    bool may_join =
        walker->proven && !walker->truncated && walker->generation == unloading_generation();
    return LIKELY(may_join) ? walk_onward(walker) : walk_afresh(walker);
}

const struct check *walk_proof_end(const struct walker *walker)
{
    enum { FRAMES_IN_LIBC_MAX = 2 };
    const struct frame *outermost = walk_root(walker) - 1;
    const struct check *end = &walker->checks[CHECKS_MAX];
    if (walker->truncated || outermost->return_address == unwind_context_end())
        return end;
    for (const struct frame *frame = outermost - 1;
         frame >= outermost - FRAMES_IN_LIBC_MAX && frame >= walker->innermost &&
         locations_is_in_libc(frame->location);
         frame--)
        end = frame->first_check;
    return end;
}
