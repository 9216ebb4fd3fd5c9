/* Reading, from an object's .eh_frame, how to step from one frame to its caller's.
 *
 * A row says where the canonical frame address (CFA, the caller's stack pointer) is, and where the
 * caller's registers are. Reading one takes no lock and makes no system call.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/arch.h"

enum saved_how {
    SAVED_UNCHANGED,
    SAVED_UNDEFINED,
    SAVED_AT_OFFSET, /* from the CFA */
    SAVED_IS_OFFSET,
    SAVED_IN_REGISTER,
    SAVED_AT_EXPRESSION,
    SAVED_IS_EXPRESSION,
};

struct saved {
    enum saved_how how;
    int32_t operand; /* for an expression, its distance from the frame's `tables` */
};

struct row {
    int32_t cfa_register; /* or CFA_BY_EXPRESSION */
    int32_t cfa_operand;
    struct saved registers[ARCH_REGISTERS];
};

enum { CFA_BY_EXPRESSION = -1 };

struct frame_info {
    struct row row;
    const uint8_t *tables;
    uintptr_t function;
    unsigned return_register;
    bool is_signal_frame; /* its caller was interrupted, and made no call */
};

/* False if no table covers the instruction. Its object must stay loaded meanwhile. */
bool cfi_find(uintptr_t address, struct frame_info *info);

/* The plain case, which nearly every frame is: the CFA is sp or the frame pointer plus a constant,
 * and the return address is on the stack. */
enum step_kind { STEP_FROM_SP, STEP_FROM_FP, STEP_OUTERMOST, STEP_UNUSUAL };

/* A step that leads further than this is left to the unwinder. */
enum { STEP_BYTES_MAX = 1 << 29 };

struct step {
    int32_t cfa_offset;
    int32_t ra_offset; /* from the CFA */
    int32_t fp_offset; /* from the CFA, or 0 if the function leaves the frame pointer alone */
    enum step_kind kind;
};

struct step cfi_plain_step(const struct frame_info *info);
