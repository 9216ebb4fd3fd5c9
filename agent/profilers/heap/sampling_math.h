/* The arithmetic of sampling.
 *
 * Sample points fall on the stream of allocated bytes at random, a mean gap R apart. A block of Z
 * bytes holds one with probability p = 1 - exp(-Z/R), and so stands for 1/p blocks. The logarithm
 * and the exponential are worked out here because the agent may not bring libm into the host.
 */
#pragma once

#include <stdint.h>

/* Uniform in (0, 1). The state may begin as anything. */
double sampling_uniform(uint64_t *state);

/* The bytes to the next sample point. */
uint64_t sampling_gap(uint64_t *state, uint64_t mean_gap);

/* 1/p */
double sampling_weight(uint64_t size, uint64_t mean_gap);
