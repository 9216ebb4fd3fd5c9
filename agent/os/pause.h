/* Stopping the program's other threads for a moment, and reading their registers.
 *
 * A signal would make their system calls fail, and they may block it. So a helper traces them, as a
 * debugger does. If there is no other thread, nothing is traced.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "os/helper_process.h"
#include "util/failure.h"

enum { PAUSED_THREADS_MAX = 1 << 14, GENERAL_WORDS_MAX = 40, VECTOR_WORDS_MAX = 344 };

struct paused_thread {
    pid_t tid;
    int error;  /* if it couldn't be stopped */
    int signal; /* that it was about to get */
    bool is_stopped;
    uintptr_t sp, pc, thread_pointer;
    uintptr_t general[GENERAL_WORDS_MAX];
    uintptr_t vectors[VECTOR_WORDS_MAX]; /* zero in a system call, where they hold nothing in use */
};

/* Shared with the tracer. */
struct pause {
    _Atomic int request;
    pid_t tracer; /* or 0 */
    bool is_under_valgrind;
    struct helper_stack stack;
    size_t count;
    struct paused_thread threads[PAUSED_THREADS_MAX];
};

/* Stops nothing yet. NULL if there is no memory. */
struct pause *pause_new(void);

/* Stops every thread but the caller and the control thread. Resume them even if it fails.
 * Their registers stay in the list until the next stop. */
bool pause_stop(struct pause *pause, struct failure *failure);
void pause_resume(struct pause *pause);

void pause_free(struct pause *pause);

/* For the tracer, in a file for each architecture: reads a stopped thread's registers, and has it
 * make again a system call that the stop has cut short. */
void pause_read_registers(struct paused_thread *thread);
