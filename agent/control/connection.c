#include "control/connection.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "control/listener.h"
#include "os/descriptor.h"
#include "util/clock.h"

bool connection_accept(struct connection *connection)
{
    if (!listener_accept(&connection->fd))
        return false;
    connection->open = true;
    connection->last_heard = clock_read(CLOCK_MONOTONIC);
    if (!listener_trusts(connection->fd))
        connection_dismiss(connection, CODE_UNAVAILABLE,
                           "only the process's own user and root may ask");
    return true;
}

void connection_close(struct connection *connection)
{
    descriptor_close(&connection->fd);
    reply_clear(&connection->reply);
    text_free(&connection->input);
    connection->open = connection->input_ended = false;
    connection->sent = 0;
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static ssize_t send_some(struct connection *connection)
{
    struct reply *reply = &connection->reply;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(reply->output.descriptors))];
    } control = {.space = {0}};
    struct iovec rest = {reply->line.data + connection->sent,
                         reply->line.length - connection->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    size_t size = reply->output.descriptor_count * sizeof(int);
    if (size > 0 && connection->sent == 0 && !reply->code) {
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), reply->output.descriptors, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(connection->fd, &message, MSG_NOSIGNAL);
}

/* A client that has gone gets no reply, but the requests that it sent still run. */
static void send_reply(struct connection *connection)
{
    ssize_t count = send_some(connection);
    connection->sent += count > 0 ? count : 0;
    if (connection->sent == connection->reply.line.length || (count < 0 && !would_block())) {
        reply_clear(&connection->reply);
        connection->sent = 0;
    }
}

void connection_dismiss(struct connection *connection, const char *code, const char *sentence)
{
    if (connection->reply.line.length == 0 && descriptor_check(&connection->fd)) {
        command_refuse(&connection->reply, code, sentence);
        send_some(connection);
    }
    connection_close(connection);
}

static char *line_end(const struct connection *connection)
{
    const struct text *input = &connection->input;
    return input->length ? memchr(input->data, '\n', input->length) : NULL;
}

bool connection_has_work(const struct connection *connection)
{
    return connection->reply.line.length > 0 || line_end(connection);
}

static void receive(struct connection *connection)
{
    char bytes[PROTOCOL_REQUEST_MAX];
    ssize_t count = recv(connection->fd, bytes, sizeof(bytes) - connection->input.length, 0);
    if (count > 0) {
        text_append(&connection->input, bytes, count);
    } else if (count == 0 || !would_block()) {
        connection->input_ended = true;
        text_append(&connection->input, "\n", 1);
    }
}

static void run_line(struct connection *connection, const char *end)
{
    struct text *input = &connection->input;
    size_t length = end - input->data;
    if (strspn(input->data, " \t\r") < length) {
        command_run(input->data, length, &connection->reply);
        connection->last_heard = clock_read(CLOCK_MONOTONIC);
    }
    input->length -= length + 1;
    memmove(input->data, end + 1, input->length + 1);
}

void connection_step(struct connection *connection)
{
    if (!descriptor_check(&connection->fd)) {
        connection_close(connection);
        return;
    }
    if (!connection_has_work(connection))
        receive(connection);
    const char *end = line_end(connection);
    if (end && connection->reply.line.length == 0)
        run_line(connection, end);
    if (connection->reply.line.length > 0 && !connection->reply.line.failed)
        send_reply(connection);

    bool idle = !connection_has_work(connection);
    if (connection->input.failed || connection->reply.line.failed ||
        (idle && connection->input_ended))
        connection_close(connection);
    else if (idle && connection->input.length == PROTOCOL_REQUEST_MAX)
        connection_dismiss(connection, CODE_BAD_REQUEST, "the request is too long");
}
