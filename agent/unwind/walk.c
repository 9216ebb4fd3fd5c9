#include "unwind/walk.h"

#include "os/slow_path.h"
#include "unwind/unwinder.h"

/* A proof reaches 2 GiB each way from its anchor: this much for the stack's start, and as much
 * again for its extent. */
enum { REACH = 1 << 29, WHOLE_ROOT = 1, TRUNCATED_ROOT = 2 };

static void start_at_root(struct walker *walker, bool truncated)
{
    walker->innermost = DEPTH_MAX;
    walker->truncated = truncated;
    walker->frames[DEPTH_MAX] = (struct frame){
        .sp = UINTPTR_MAX,
        .hash = hash_combine(0, truncated ? TRUNCATED_ROOT : WHOLE_ROOT),
        .first_check = CHECKS_MAX,
    };
}

ALWAYS_INLINE struct frame *push_location(struct frame *outer, uint32_t location)
{
    struct frame *frame = outer - 1;
    frame->hash = location == LOCATION_HIDDEN ? outer->hash : hash_combine(outer->hash, location);
    frame->location = location;
    frame->node = 0;
    return frame;
}

ALWAYS_INLINE const uintptr_t *slot(uintptr_t cfa, int32_t offset)
{
    return (const uintptr_t *)(cfa + offset);
}

/* Moves the fresh frames, which end before `fresh`, inside the part of the stack that stays. */
ALWAYS_INLINE void push_fresh(struct walker *walker, const struct fresh_frame *fresh,
                              struct caller caller)
{
    uintptr_t anchor = walker->anchor;
    struct frame *frame = &walker->frames[walker->innermost];
    uint32_t first = frame->first_check;
    bool needs_fp = frame->needs_fp, is_all_new = first == CHECKS_MAX;
    while (fresh-- != walker->fresh) {
        const struct step *step = &fresh->rule->step;
        if (LIKELY(step->kind != STEP_OUTERMOST)) {
            if (needs_fp && step->fp_offset) {
                walker->checks[--first] = check_of(slot(fresh->cfa, step->fp_offset), anchor);
                needs_fp = false;
            }
            walker->checks[--first] = check_of(slot(fresh->cfa, step->ra_offset), anchor);
            needs_fp |= step->kind == STEP_FROM_FP;
        }
        frame = push_location(frame, fresh->rule->location);
        frame->return_address = fresh->return_address;
        frame->sp = fresh->sp;
        frame->fp = fresh->fp;
        frame->first_check = first;
        frame->needs_fp = needs_fp;
    }
    if (needs_fp)
        walker->checks[--first] = check_of(&caller.frame[0], anchor);
    for (int i = 0; UNLIKELY(is_all_new) && i < PROOF_STRIDE; i++)
        walker->checks[CHECKS_MAX + i] = walker->checks[CHECKS_MAX - 1];
    walker->first_check = first;
    walker->innermost = frame - walker->frames;
    walker->proven = true;
}

/* Whether the rest of the stack is the last one's, from `*old` outward. Moves `*old` past the
 * frames that can't be the place to join. */
ALWAYS_INLINE bool joins(struct walker *walker, const struct frame **old,
                         const struct fresh_frame *fresh)
{
    const struct frame *frame = *old;
    while (frame->sp < fresh->sp)
        frame++;
    *old = frame;
    if (frame->sp != fresh->sp || frame->return_address != fresh->return_address ||
        (frame->needs_fp && frame->fp != fresh->fp) ||
        frame - walker->frames < fresh - walker->fresh)
        return false;
    const struct check *failed =
        proof_run(&walker->checks[frame->first_check], &walker->checks[CHECKS_MAX], walker->anchor);
    if (!failed)
        return true;
    while (&walker->checks[frame->first_check] <= failed)
        frame++;
    *old = frame;
    return false;
}

/* Returns false at a frame that the rules don't cover. */
ALWAYS_INLINE bool walk_by_rules(struct walker *walker, struct caller caller, bool learning)
{
    const struct frame *old = &walker->frames[walker->innermost];
    struct fresh_frame *fresh = walker->fresh;
    struct fresh_frame at = {arch_code_address(caller.frame[1]), caller.sp, caller.frame[0], 0, 0};
    for (;;) {
        if (UNLIKELY(!at.return_address || fresh == walker->fresh + DEPTH_MAX)) {
            start_at_root(walker, at.return_address != 0);
            break;
        }
        *fresh = at;
        if (joins(walker, &old, fresh)) {
            walker->innermost = old - walker->frames;
            break;
        }
        const struct rule *rule = (learning ? rules_learn : rules_find)(at.return_address);
        if (UNLIKELY(!rule || rule->step.kind == STEP_UNUSUAL))
            return false;
        uintptr_t cfa = (rule->step.kind == STEP_FROM_FP ? at.fp : at.sp) + rule->step.cfa_offset;
        fresh->rule = rule;
        fresh->cfa = cfa;
        fresh++;
        if (UNLIKELY(rule->step.kind == STEP_OUTERMOST)) {
            start_at_root(walker, false);
            break;
        }
        if (UNLIKELY(cfa <= at.sp || cfa - caller.sp > REACH))
            return false;
        at.return_address = arch_code_address(*slot(cfa, rule->step.ra_offset));
        at.fp = rule->step.fp_offset ? *slot(cfa, rule->step.fp_offset) : at.fp;
        at.sp = cfa;
    }
    push_fresh(walker, fresh, caller);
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
    start_at_root(walker, trace.truncated);
    struct frame *frame = &walker->frames[DEPTH_MAX];
    for (size_t i = trace.depth; i-- > 0;) {
        const struct rule *rule = rules_learn(trace.addresses[i]);
        if (rule) {
            frame = push_location(frame, rule->location);
        } else {
            start_at_root(walker, true);
            frame = &walker->frames[DEPTH_MAX];
        }
    }
    walker->innermost = frame - walker->frames;
    walker->proven = false;
}

static void walk_learning(void *pointer)
{
    struct walker *walker = pointer;
    if (unloading_in_progress() || !walk_by_rules(walker, walker->caller, true))
        walk_by_unwinder(walker);
}

static NO_INLINE uint64_t walk_slowly(struct walker *walker, struct caller caller)
{
    walker->caller = caller;
    slow_path_call(walk_learning, walker);
    return walker->frames[walker->innermost].hash;
}

uint64_t walk_stack(struct walker *walker, struct caller caller)
{
    uint64_t generation = unloading_generation();
    if (UNLIKELY(!walker->proven || walker->truncated || walker->generation != generation ||
                 caller.sp - walker->anchor + REACH > 2 * (uintptr_t)REACH)) {
        start_at_root(walker, false);
        walker->anchor = caller.sp;
        walker->generation = generation;
        if (UNLIKELY(unloading_in_progress()))
            return walk_slowly(walker, caller);
    }
    if (UNLIKELY(!walk_by_rules(walker, caller, false)))
        return walk_slowly(walker, caller);
    return walker->frames[walker->innermost].hash;
}

size_t walk_proof_end(const struct walker *walker)
{
    enum { OUTERMOST = DEPTH_MAX - 1, FRAMES_IN_LIBC_MAX = 2 };
    if (walker->truncated || walker->frames[OUTERMOST].return_address == unwind_context_end())
        return CHECKS_MAX;
    size_t end = CHECKS_MAX;
    for (size_t i = OUTERMOST - 1; i >= OUTERMOST - FRAMES_IN_LIBC_MAX && i >= walker->innermost &&
                                   locations_is_in_libc(walker->frames[i].location);
         i--)
        end = walker->frames[i].first_check;
    return end;
}
