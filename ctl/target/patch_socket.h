/* Hearing from a launched program's agent, before main(), whether its functions can be patched.
 * The agent sends the reason for a failure and waits, or else it closes the socket. */
#pragma once

struct patch_socket {
    int ours, theirs; /* -1 if nothing is to be heard */
};

struct patch_socket patch_socket_open(void);
void patch_socket_close(struct patch_socket *socket);

/* In the child, before its exec. */
void patch_socket_export(const struct patch_socket *socket);

/* In the parent, after that. Reports a failure and returns -1; the program then stays where it is
 * until the socket is closed. */
int patch_socket_await(struct patch_socket *socket);
