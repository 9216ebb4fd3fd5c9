/* Saving in a recording what it needs to name its functions later. Root does so as the user who
 * owns the folder. */
#pragma once

#include "target/target.h"

/* Copies the binaries of a process in a container, which may be gone before its last phase is
 * read. Does nothing for other processes. */
void keep_binaries(const struct reply *reply);

/* The same, and saves the symbols of the new dumps that these replies have written. */
void keep_names(const reply_list *replies);
