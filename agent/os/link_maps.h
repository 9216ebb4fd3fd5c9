/* Finding the object that holds an address before glibc 2.35, which has no _dl_find_object.
 *
 * This reads the loader's own list, with no lock and no copy that could fall behind. The members of
 * a link map that it needs are private, and their offsets differ between releases, so it locates
 * them in the agent's own map, where their values are known.
 */
#pragma once

#include "os/glibc.h"

/* Reads nothing of an object that can be unloaded, so it leaves eh_frame_header NULL. It finds no
 * object of another dlmopen namespace, and none at all if the link maps have an unknown layout. */
bool link_maps_find(const void *address, struct found_object *found);

/* The object must stay loaded meanwhile. */
const void *link_maps_eh_frame_header(const struct link_map *map);
