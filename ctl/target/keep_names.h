/* Saving in a recording what it needs to name its functions later. Root does so as the user who
 * owns the folder. */
#pragma once

#include "target/target.h"

/* Saves the symbols of new dumps. */
void keep_symbols(const char *folder);

/* Copies the binaries of a process in a container, which may be gone before its last phase is
 * read. Does nothing for other processes. */
void keep_binaries(const struct reply *reply);

/* Both, for the recordings that these replies have written to. */
void keep_names(const reply_list *replies);
