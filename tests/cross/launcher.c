/* Stands in for an aarch64 test program, and runs it under qemu. It is linked statically, so that
 * LD_PRELOAD reaches the emulated program alone. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef PROGRAM
#define PROGRAM "a.out"
#endif

int main(int argc, char **argv)
{
    char *preload = getenv("LD_PRELOAD"), *setting;
    if (asprintf(&setting, "LD_PRELOAD=%s", preload ? preload : "") < 0)
        return 127;
    unsetenv("LD_PRELOAD");
    char *words[argc + 4], **word = words;
    *word++ = "qemu-aarch64";
    *word++ = "-E";
    *word++ = setting;
    *word++ = PROGRAM;
    for (int i = 1; i <= argc; i++)
        *word++ = argv[i];
    execvp(words[0], words);
    perror(words[0]);
    return 127;
}
