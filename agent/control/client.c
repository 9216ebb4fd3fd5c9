#include "control/client.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "control/listener.h"

bool client_accept(struct client *client)
{
    if (!listener_accept(&client->fd))
        return false;
    client->open = true;
    client->last_heard = clock_read(CLOCK_MONOTONIC);
    if (!listener_trusts(client->fd))
        client_dismiss(client, CODE_UNAVAILABLE, "only the process's own user and root may ask");
    return true;
}

void client_close(struct client *client)
{
    descriptor_close(&client->fd);
    reply_clear(&client->reply);
    text_free(&client->input);
    client->open = client->input_ended = false;
    client->sent = 0;
}

static bool would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static ssize_t send_some(struct client *client)
{
    struct reply *reply = &client->reply;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(reply->output.descriptors))];
    } control = {.space = {0}};
    struct iovec rest = {reply->line.data + client->sent, reply->line.length - client->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    size_t size = reply->output.descriptor_count * sizeof(int);
    if (size > 0 && client->sent == 0 && !reply->code) {
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), reply->output.descriptors, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(client->fd, &message, MSG_NOSIGNAL);
}

/* A client that has gone gets no reply, but the requests that it sent still run. */
static void send_reply(struct client *client)
{
    ssize_t count = send_some(client);
    client->sent += count > 0 ? count : 0;
    if (client->sent == client->reply.line.length || (count < 0 && !would_block())) {
        reply_clear(&client->reply);
        client->sent = 0;
    }
}

void client_dismiss(struct client *client, const char *code, const char *sentence)
{
    if (client->reply.line.length == 0 && descriptor_check(&client->fd)) {
        command_refuse(&client->reply, code, sentence);
        send_some(client);
    }
    client_close(client);
}

static char *line_end(const struct client *client)
{
    const struct text *input = &client->input;
    return input->length ? memchr(input->data, '\n', input->length) : NULL;
}

bool client_has_work(const struct client *client)
{
    return client->reply.line.length > 0 || line_end(client);
}

static void receive(struct client *client)
{
    char bytes[PROTOCOL_REQUEST_MAX];
    ssize_t count = recv(client->fd, bytes, sizeof(bytes) - client->input.length, 0);
    if (count > 0) {
        text_append(&client->input, bytes, count);
    } else if (count == 0 || !would_block()) {
        client->input_ended = true;
        text_append(&client->input, "\n", 1);
    }
}

static void run_line(struct client *client, const char *end)
{
    struct text *input = &client->input;
    size_t length = end - input->data;
    if (strspn(input->data, " \t\r") < length) {
        command_run(input->data, length, &client->reply);
        client->last_heard = clock_read(CLOCK_MONOTONIC);
    }
    input->length -= length + 1;
    memmove(input->data, end + 1, input->length + 1);
}

void client_step(struct client *client)
{
    if (!descriptor_check(&client->fd)) {
        client_close(client);
        return;
    }
    if (!client_has_work(client))
        receive(client);
    const char *end = line_end(client);
    if (end && client->reply.line.length == 0)
        run_line(client, end);
    if (client->reply.line.length > 0 && !client->reply.line.failed)
        send_reply(client);

    bool idle = !client_has_work(client);
    if (client->input.failed || client->reply.line.failed || (idle && client->input_ended))
        client_close(client);
    else if (idle && client->input.length == PROTOCOL_REQUEST_MAX)
        client_dismiss(client, CODE_BAD_REQUEST, "the request is too long");
}
