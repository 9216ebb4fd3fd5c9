/* Reading, from an object's .eh_frame, how to step from one frame to its caller's.
 *
 * Only the plain case is understood: the canonical frame address (CFA, the caller's stack pointer)
 * is sp or the frame pointer plus a constant, and registers are saved at constant offsets from it.
 * Unlike libunwind, this takes no lock, opens no descriptor and makes no system call.
 */
#pragma once

#include <stdint.h>

enum step_kind {
    STEP_FROM_SP,
    STEP_FROM_FP,
    STEP_OUTERMOST,
    STEP_UNUSUAL, /* a signal frame, an expression, or code without unwind tables */
};

struct step {
    int32_t cfa_offset;
    int32_t ra_offset; /* from the CFA */
    int32_t fp_offset; /* from the CFA, or 0 if the function leaves the frame pointer alone */
    enum step_kind kind;
};

struct step cfi_step(uintptr_t return_address);
