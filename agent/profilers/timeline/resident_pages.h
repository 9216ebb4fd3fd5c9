/* How much of a range of addresses is in memory.
 *
 * mincore() answers ten times faster than /proc/self/smaps and holds the address space's lock only
 * briefly. But a seccomp filter may kill the caller for it (systemd's @system-service does), so
 * under any filter the answer comes from /proc/self/pagemap.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* False if there is no way to ask. Pair it with resident_pages_end() either way. */
bool resident_pages_begin(bool under_seccomp);
void resident_pages_end(void);

uint64_t resident_pages_bytes(uintptr_t start, uintptr_t end);

/* The same for memory of which much is only read. Such pages all map the kernel's page of zeroes,
 * and take no room. This leaves them out where pagemap can tell, along with pages that a fork
 * shares. */
uint64_t resident_pages_written_bytes(uintptr_t start, uintptr_t end);
