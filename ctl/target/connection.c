#include "target/connection.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/intern.h"
#include "target/agent_socket.h"
#include "target/host_paths.h"
#include "target/process.h"

enum {
    AT_ONCE_MAX = 256, /* connections */
    SPARE_DESCRIPTORS = 16,
    POLL_MILLISECONDS = 10,
    STOPPED_SECONDS = 2, /* a tracer's stops are shorter */
    EXEC_SECONDS = 3,    /* for a new program's agent to come up, even under valgrind */
    REPLY_MAX = 16 << 20,
    READ_SIZE = 1 << 14,
};

/* A request on its way. It has no connection before it is sent, or after the agent hung up. */
struct exchange {
    const struct agent *agent;
    struct reply *reply;
    int fd;
    char *received;
    size_t length;
    double last_running, last_reachable;
};

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void request_add(char **request, const char *key, const char *value)
{
    if (!value)
        return;
    AUTO_FREE char *encoded = xcalloc(3 * strlen(value) + 1, 1);
    char *end = encoded;
    for (const unsigned char *byte = (const unsigned char *)value; *byte; byte++)
        end += sprintf(end, *byte <= ' ' || *byte > '~' || strchr("%=+", *byte) ? "%%%02X" : "%c",
                       *byte);
    AUTO_FREE char *before = *request;
    *request = xformat("%s %s=%s", before, key, encoded);
}

static bool finished(const struct exchange *exchange)
{
    return exchange->reply->json || exchange->reply->error;
}

static void hang_up(struct exchange *exchange)
{
    if (exchange->fd >= 0)
        close(exchange->fd);
    exchange->fd = -1;
    free(exchange->received);
    exchange->received = NULL;
    exchange->length = 0;
}

static void send_request(struct exchange *exchange, const char *line)
{
    exchange->fd = agent_connect(exchange->agent);
    if (exchange->fd < 0 && errno == EAGAIN)
        exchange->last_reachable = monotonic_seconds();
    else if (exchange->fd < 0 && errno != ECONNREFUSED && errno != ENOENT)
        exchange->reply->error =
            xformat("cannot connect to %s: %s", exchange->agent->socket, strerror(errno));
    else if (exchange->fd >= 0 &&
             send(exchange->fd, line, strlen(line), MSG_NOSIGNAL) != (ssize_t)strlen(line))
        hang_up(exchange);
}

static void parse_reply(struct exchange *exchange)
{
    struct reply *reply = exchange->reply;
    json_t *json = json_loadb(exchange->received, exchange->length, 0, NULL);
    if (json_integer_value(json_object_get(json, "protocol")) != PROTOCOL_VERSION) {
        reply->error = xformat("its agent doesn't speak version %d of the protocol; use the "
                               "profctl that came with it",
                               PROTOCOL_VERSION);
        json_decref(json);
        return;
    }
    reply->json = json;
    reply->dir_is_doubtful = reply->in_container && !host_paths_translate(reply->pid, json);
    if (!json_is_true(json_object_get(json, "ok")))
        reply->error = xstrdup(intern_printable(reply_text(reply, "error")));
}

static void take_descriptors(struct reply *reply, struct msghdr *message)
{
    struct cmsghdr *header = CMSG_FIRSTHDR(message);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
        int fd;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof(fd));
        if (reply->descriptor_count < COUNT_OF(reply->descriptors))
            reply->descriptors[reply->descriptor_count++] = fd;
        else
            close(fd);
    }
}

static void receive(struct exchange *exchange)
{
    exchange->received = xreallocarray(exchange->received, exchange->length + READ_SIZE, 1);
    struct iovec space = {exchange->received + exchange->length, READ_SIZE};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(exchange->reply->descriptors))];
    struct msghdr message = {.msg_iov = &space,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t count = recvmsg(exchange->fd, &message, MSG_CMSG_CLOEXEC);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0) {
        hang_up(exchange);
        return;
    }
    take_descriptors(exchange->reply, &message);
    exchange->length += count;
    if (memchr(space.iov_base, '\n', count))
        parse_reply(exchange);
    else if (exchange->length > REPLY_MAX)
        exchange->reply->error = xstrdup("its reply is too long");
}

/* An agent that hangs up is asked again for a while: after an exec, a new one takes its place. */
static void advance(struct exchange *exchange, const char *line)
{
    struct reply *reply = exchange->reply;
    pid_t pid = exchange->agent->pid;
    double now = monotonic_seconds();
    if (process_stopped(pid)) {
        exchange->last_reachable = now;
        if (now - exchange->last_running > STOPPED_SECONDS)
            reply->error = xformat("timed out, because it is stopped; continue it with \"kill "
                                   "-CONT %d\", or in its debugger",
                                   pid);
        return;
    }
    exchange->last_running = now;
    if (exchange->fd < 0)
        send_request(exchange, line);
    if (exchange->fd >= 0) {
        exchange->last_reachable = now;
    } else if (!reply->error && process_gone(pid)) {
        reply->error = xstrdup("it ended before it answered");
        reply->gone = true;
    } else if (!reply->error && now - exchange->last_reachable > EXEC_SECONDS) {
        reply->error = xstrdup("it no longer has the agent");
        reply->gone = true;
    }
}

/* Takes every exchange a step further, and returns whether any is left. */
static bool step(struct exchange *exchanges, size_t count, const char *line)
{
    struct pollfd waits[AT_ONCE_MAX];
    bool waiting = false;
    for (size_t i = 0; i < count; i++) {
        if (!finished(&exchanges[i]))
            advance(&exchanges[i], line);
        if (finished(&exchanges[i]))
            hang_up(&exchanges[i]);
        else
            waiting = true;
        waits[i] = (struct pollfd){.fd = exchanges[i].fd, .events = POLLIN};
    }
    if (waiting && poll(waits, count, POLL_MILLISECONDS) > 0)
        for (size_t i = 0; i < count; i++)
            if (waits[i].revents)
                receive(&exchanges[i]);
    return waiting;
}

static void ask_batch(const struct agent *agents, size_t count, const char *line, double timeout,
                      struct reply *replies)
{
    struct exchange exchanges[AT_ONCE_MAX];
    double start = monotonic_seconds();
    for (size_t i = 0; i < count; i++) {
        replies[i] = (struct reply){.pid = agents[i].pid, .in_container = agents[i].in_container};
        exchanges[i] = (struct exchange){.agent = &agents[i],
                                         .reply = &replies[i],
                                         .fd = -1,
                                         .last_running = start,
                                         .last_reachable = start};
    }
    while (step(exchanges, count, line) && monotonic_seconds() - start < timeout)
        continue;
    for (size_t i = 0; i < count; i++) {
        if (!finished(&exchanges[i]))
            replies[i].error = xformat("timed out after %g s; it may still carry the request out, "
                                       "and --timeout waits longer",
                                       timeout);
        hang_up(&exchanges[i]);
    }
}

/* Leaves descriptors for /proc and for what the replies carry. poll() too refuses more entries than
 * the limit. */
static size_t batch_size(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t room = limit.rlim_cur > SPARE_DESCRIPTORS ? (limit.rlim_cur - SPARE_DESCRIPTORS) / 2 : 0;
    return room < 1 ? 1 : room < AT_ONCE_MAX ? room : AT_ONCE_MAX;
}

void agents_ask(const struct agent *agents, size_t count, const char *request,
                double timeout_seconds, struct reply *replies)
{
    AUTO_FREE char *line = xformat("%s\n", request);
    for (size_t done = 0, batch = batch_size(); done < count; done += batch)
        ask_batch(agents + done, count - done < batch ? count - done : batch, line, timeout_seconds,
                  replies + done);
}

int agent_ask(const struct agent *agent, const char *request, struct reply *reply)
{
    agents_ask(agent, 1, request, REPLY_SECONDS, reply);
    return reply->error ? reply_report(agent, reply) : 0;
}

int reply_report(const struct agent *agent, const struct reply *reply)
{
    return fail("%s (%d): %s", agent->name, agent->pid, reply->error);
}

const char *reply_text(const struct reply *reply, const char *key)
{
    const char *text = json_string_value(json_object_get(reply->json, key));
    return text ? text : "";
}

void reply_free(struct reply *reply)
{
    json_decref(reply->json);
    free(reply->error);
    for (size_t i = 0; i < reply->descriptor_count; i++)
        close(reply->descriptors[i]);
    *reply = (struct reply){0};
}
