/* Where agents listen: in the runtime folders, in the same folders of each container, and on
 * abstract addresses. The kernel names the process behind a socket by its pid on the host. */
#pragma once

#include "target/agents.h"

/* Appends the agents that this user can reach, in no order. */
void agent_search(agent_list *agents, bool in_containers_too);
