#include "control/server.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/select.h>

#include "control/command_lock.h"
#include "control/connection.h"
#include "control/credentials.h"
#include "control/libev.h"
#include "control/lifecycle.h"
#include "control/listener.h"
#include "os/idleness.h"
#include "util/clock.h"
#include "util/compiler.h"
#include "util/pages.h"

/* With no descriptor to spare, a waiting connection would keep the thread spinning. */
#define ACCEPT_PAUSE (50 * MILLISECOND)

static struct server {
    struct ev_loop *loop;
    ev_io wake_watcher, alarm_watcher, listener_watcher, connection_watchers[PROTOCOL_CLIENTS_MAX];
    ev_timer timer;
    struct connection connections[PROTOCOL_CLIENTS_MAX];
} * server; /* mapped for the first client */
static uint64_t accept_again_at;

static void release_lock(struct ev_loop *loop)
{
    (void)loop;
    command_lock_release();
}

static void acquire_lock(struct ev_loop *loop)
{
    (void)loop;
    command_lock_take();
    credentials_follow();
}

static bool make_loop(struct failure *failure)
{
    if (server->loop)
        return true;
    server->loop = libev_new_loop();
    if (!server->loop)
        return fail_with(failure, "the agent has no memory to serve a client");
    ev_set_loop_release_cb(server->loop, release_lock, acquire_lock);
    return true;
}

static struct connection *make_room(void)
{
    struct connection *quietest = server->connections;
    for (struct connection *each = server->connections;
         each < server->connections + PROTOCOL_CLIENTS_MAX; each++) {
        if (!each->open)
            return each;
        if (each->last_heard < quietest->last_heard)
            quietest = each;
    }
    connection_dismiss(quietest, CODE_UNAVAILABLE,
                       "too many clients, and this one was silent longest");
    return quietest;
}

static void accept_connection(void)
{
    struct failure failure;
    if (!server)
        server = pages_map(sizeof(*server));
    bool can_serve = server && make_loop(&failure);
    struct connection *connection = server ? make_room() : NULL;
    if (!connection || !connection_accept(connection))
        accept_again_at =
            connection && errno == EAGAIN ? 0 : clock_read(CLOCK_MONOTONIC) + ACCEPT_PAUSE;
    else if (connection->open && !can_serve)
        connection_dismiss(connection, CODE_UNAVAILABLE, failure.message);
    else if (connection->open)
        connection_step(connection);
}

static void on_event(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    if (watcher == &server->wake_watcher || watcher == &server->alarm_watcher || !agent_is_active())
        return;
    if (watcher == &server->listener_watcher) {
        accept_connection();
        return;
    }
    struct connection *connection = &server->connections[watcher - server->connection_watchers];
    if (connection->open)
        connection_step(connection);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

/* Watchers are set afresh before each sleep, since a descriptor may have moved or closed. */
static void watch(ev_io *watcher, int fd, int events)
{
    ev_io_stop(server->loop, watcher);
    *watcher = (ev_io){.cb = on_event, .fd = fd, .events = events | EV__IOFDSET};
    if (fd >= 0)
        ev_io_start(server->loop, watcher);
}

static void run_loop(int wake, int listener, uint64_t nanoseconds)
{
    watch(&server->wake_watcher, wake, EV_READ);
    watch(&server->alarm_watcher, idleness_descriptor(), EV_READ);
    watch(&server->listener_watcher, listener, EV_READ);
    for (size_t i = 0; i < PROTOCOL_CLIENTS_MAX; i++) {
        const struct connection *connection = &server->connections[i];
        watch(&server->connection_watchers[i], connection->open ? connection->fd : -1,
              connection_has_work(connection) ? EV_WRITE : EV_READ);
    }
    server->timer = (ev_timer){.cb = on_timeout, .at = (double)nanoseconds / SECOND};
    ev_now_update(server->loop);
    if (nanoseconds != NEVER)
        ev_timer_start(server->loop, &server->timer);
    ev_run(server->loop, EVRUN_ONCE);
    ev_timer_stop(server->loop, &server->timer);
}

/* Not by poll, which fails for more descriptors than RLIMIT_NOFILE allows, and that may be 0.
 * Returns whether a client is waiting. */
static bool select_once(int wake, int listener, int alarm, uint64_t nanoseconds)
{
    const int watched[] = {wake, listener, alarm};
    int end = 0;
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        end = watched[i] >= end ? watched[i] + 1 : end;
    unsigned long readable[end / LONG_BIT + 1];
    memset(readable, 0, sizeof(readable));
    for (size_t i = 0; i < COUNT_OF(watched); i++)
        if (watched[i] >= 0)
            readable[watched[i] / LONG_BIT] |= 1UL << watched[i] % LONG_BIT;
    struct timespec limit = clock_timespec(nanoseconds);
    int count =
        pselect(end, (fd_set *)readable, NULL, NULL, nanoseconds == NEVER ? NULL : &limit, NULL);
    return count > 0 && listener >= 0 && readable[listener / LONG_BIT] >> listener % LONG_BIT & 1;
}

static void sleep_alone(int wake, int listener, uint64_t nanoseconds)
{
    int alarm = idleness_descriptor();
    release_lock(NULL);
    bool has_client = select_once(wake, listener, alarm, nanoseconds);
    acquire_lock(NULL);
    if (has_client && agent_is_active())
        accept_connection();
}

void server_wait_unlocked(int wake, uint64_t nanoseconds)
{
    select_once(wake, listener_last_descriptor(), -1, nanoseconds);
}

static bool has_connections(void)
{
    for (size_t i = 0; server && i < PROTOCOL_CLIENTS_MAX; i++)
        if (server->connections[i].open)
            return true;
    return false;
}

void server_wait(int wake, uint64_t nanoseconds)
{
    int listener = listener_descriptor();
    if (accept_again_at > clock_read(CLOCK_MONOTONIC)) {
        listener = -1;
        nanoseconds = nanoseconds < ACCEPT_PAUSE ? nanoseconds : ACCEPT_PAUSE;
    }
    if (has_connections())
        run_loop(wake, listener, nanoseconds);
    else
        sleep_alone(wake, listener, nanoseconds);
}

void server_hang_up(void)
{
    for (size_t i = 0; server && i < PROTOCOL_CLIENTS_MAX; i++)
        if (server->connections[i].open)
            connection_close(&server->connections[i]);
}

void server_after_fork(void)
{
    server_hang_up();
    listener_close(false);
    /* The loop was in mid-run on a thread that is gone, so it is left where it lies. */
    pages_unmap(server, sizeof(*server));
    server = NULL;
}
