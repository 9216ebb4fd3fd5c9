/* Loading the agent into a running process.
 *
 * One thread is stopped at a safe point, and made to map a stub and create a thread for
 * it. That new thread, which holds no lock, runs the loader and starts the agent while the program
 * goes on.
 */
#pragma once

#include "attach/plan.h"

int inject_agent(pid_t pid, const struct attach_plan *plan);
