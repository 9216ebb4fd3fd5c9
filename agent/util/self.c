#include "util/self.h"

_Thread_local volatile unsigned self_depth;
