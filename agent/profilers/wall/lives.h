/* Following each thread through its life.
 *
 * The kernel counts a thread's time on a CPU and its time ready for one; for the rest it slept. So
 * these totals are exact. The control thread looks at the threads now and then, to see where they
 * sleep. One whose CPU clock has not moved is still where it was, which costs little to check.
 */
#pragma once

#include "os/thread_registry.h"
#include "profilers/wall/tally.h"

/* These need the command lock, and the tally's. */

bool lives_start(void);
void lives_stop(void);

/* Looks at the threads that are due. Returns the CPU time that they have used meanwhile. */
uint64_t lives_look(struct tally *tally, uint64_t period);

/* Brings the tally up to this moment. */
void lives_settle(struct tally *tally);

/* After that: charges each holder that sleeps, and still has its lock, where it sleeps. */
void lives_charge_holders(struct tally *tally);

/* Forgets the stacks that belonged to the last span. */
void lives_new_span(void);

/* Opens the threads' files, which a change of user would close to the process. */
void lives_open_files(struct tally *tally);
void lives_after_fork(void);

/* These come on the thread itself. */
void lives_thread_started(const struct thread_record *self);
void lives_thread_ending(const struct thread_record *self, struct stack_queue *queue);
