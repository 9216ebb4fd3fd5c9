/* AddressSanitizer's runtime ends a program in which another library comes before it, unless an
 * option says not to. A program's own definition of this function wins over the agent's. */
#include "util/compiler.h"

EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
