#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cmd/serve.h"
#include "cmd/target_flags.h"
#include "serve/routes.h"

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, 64) == 0))
        return fd;
    int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static void print_url(int listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof(bound);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
    getsockname(listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                NI_NUMERICHOST | NI_NUMERICSERV);
    printf(strchr(host, ':') ? "http://[%s]:%s" ROUTE_PREFIX "\n"
                             : "http://%s:%s" ROUTE_PREFIX "\n",
           host, port);
    fflush(stdout);
}

static int open_listener(const struct call *call, int *listener)
{
    const char *host = serve_options.address;
    AUTO_FREE char *port = xformat("%.0f", serve_options.port);
    struct addrinfo *address;
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    if (getaddrinfo(host, port, &numeric, &address) != 0)
        return call_error(call, "--address takes an IP address, not \"%s\"", host);
    *listener = listen_at(address);
    if (*listener < 0)
        fail("cannot listen on %s port %s: %s", host, port, strerror(errno));
    freeaddrinfo(address);
    return *listener < 0 ? STATUS_FAILED : STATUS_OK;
}

/* A name is looked up for each scrape, so that it outlasts a restart of the program. */
static int choose_target(const struct call *call, struct selector *selector)
{
    CLEANUP(target_free) struct target target = {0};
    int status = target_from_call(call, &target);
    if (status != STATUS_OK)
        return status;
    *selector = target.selector;
    if (!selector->name)
        selector->pid = target.agents.items[0].pid;
    return STATUS_OK;
}

/* A scrape holds a few descriptors for each process of the tree. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int serve_run(const struct call *call)
{
    static struct selector selector;
    int listener = -1, status = open_listener(call, &listener);
    if (status != STATUS_OK || (status = choose_target(call, &selector)) != STATUS_OK)
        return status;
    raise_descriptor_limit();
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    if (routes_serve(listener, &selector) != 0)
        return STATUS_FAILED;
    print_url(listener);
    sigwait(&endings, &(int){0});
    /* Scrapes may be under way on other threads, and none has anything to finish. */
    _exit(STATUS_OK);
}

int main(int argc, char **argv)
{
    return command_run(command_list()[0], argc, argv);
}
