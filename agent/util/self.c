#include "util/self.h"

_Thread_local volatile unsigned self_depth;
_Thread_local void *volatile self_hook_state;
