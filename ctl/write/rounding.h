/* Whole numbers for formats that have no others. */
#pragma once

#include <math.h>
#include <stdint.h>

/* Rounds, and carries what was rounded off to the next value so that their sum stays right. */
static inline int64_t whole_number(double value, double *carry)
{
    if (value == 0)
        return 0;
    double whole = fmax(fmin(floor(value + *carry + 0.5), 0x1p62), -0x1p62);
    *carry = fabs(whole) < 0x1p62 ? *carry + (value - whole) : 0;
    return (int64_t)whole;
}
