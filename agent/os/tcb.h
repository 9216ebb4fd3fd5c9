/* The thread control block: what the architecture's ABI expects at a thread's pointer. */
#pragma once

/* Fills in a zeroed block for a new thread of this process. */
void tcb_prepare(void *thread_pointer);
