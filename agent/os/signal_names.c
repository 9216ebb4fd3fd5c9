#include "os/signal_names.h"

#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "os/glibc.h"

const char *signal_name(int signal, char name[SIGNAL_NAME_MAX])
{
    if (signal >= SIGRTMIN)
        snprintf(name, SIGNAL_NAME_MAX, "RTMIN+%d", signal - SIGRTMIN);
    else
        snprintf(name, SIGNAL_NAME_MAX, "%s", glibc_signal_name(signal));
    return name;
}

int signal_named(const char *word, bool (*allowed)(int signal))
{
    char name[SIGNAL_NAME_MAX];
    word += strncasecmp(word, "SIG", 3) == 0 ? 3 : 0;
    word = strcasecmp(word, "RTMIN") == 0 ? "RTMIN+0" : word;
    for (int signal = 1; signal <= SIGRTMAX; signal++)
        if (allowed(signal) && strcasecmp(word, signal_name(signal, name)) == 0)
            return signal;
    return 0;
}
