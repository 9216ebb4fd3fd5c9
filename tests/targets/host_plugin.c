/* A library for host_guest.c. */
#include <grp.h>
#include <unistd.h>

void plugin_at(const char *moment);

__attribute__((constructor)) static void begin(void)
{
    plugin_at("constructor");
}

__attribute__((destructor)) static void end(void)
{
    plugin_at("destructor");
}

int plugin_become(uid_t user)
{
    return setgroups(0, NULL) || setgid(user) || setuid(user);
}
