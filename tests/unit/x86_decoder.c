/* The agent's decoder. For each line of an instruction's bytes in hexadecimal, it prints the
 * length, whether it is a branch or an indirect call, and how far from its start its relative part
 * leads, or "-". */
#include <stdio.h>
#include <stdlib.h>

#include "os/x86_instruction.h"

int main(void)
{
    for (char line[256]; fgets(line, sizeof(line), stdin);) {
        uint8_t code[sizeof(line)] = {0}, *byte = code;
        for (char *at = line; *at != '\n';)
            *byte++ = strtoul(at, &at, 16);
        struct x86_instruction found = x86_decode(code);
        printf("%u %d %d ", found.length, found.is_branch, found.is_indirect_call);
        if (found.relative_at)
            printf("%ld\n", (long)(x86_target(code, found) - (uintptr_t)code));
        else
            puts("-");
    }
    return 0;
}
