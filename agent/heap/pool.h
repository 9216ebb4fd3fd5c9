/* Blocks of the program's own pools. The calls that report them are in heap.h. */
#pragma once

void pool_forget(void);
