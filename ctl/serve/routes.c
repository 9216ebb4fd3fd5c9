#include "serve/routes.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "serve/scrape.h"

enum { CONNECTIONS_MAX = 32, IDLE_SECONDS = 120, DEFAULT_SECONDS = 30, SECONDS_MAX = 600 };

static const char index_page[] =
    "<!doctype html><title>profctl</title><ul>\n"
    "<li><a href=\"" ROUTE_PREFIX "heap\">heap</a>: live memory\n"
    "<li><a href=\"" ROUTE_PREFIX "allocs\">allocs</a>: allocations so far\n"
    "<li><a href=\"" ROUTE_PREFIX "profile?seconds=30\">profile</a>: CPU time, for 30 seconds\n"
    "</ul>\n";

/* Takes over the body. */
static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *type,
                               char *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    /* With this, pprof shows the text of an error. */
    if (status != MHD_HTTP_OK)
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    char *body = xformat("%s\n", why);
    return respond(connection, status, "text/plain; charset=utf-8", body, strlen(body));
}

static enum MHD_Result deliver(struct MHD_Connection *connection, struct scrape scrape)
{
    AUTO_FREE char *error = scrape.error;
    return error ? refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, error)
                 : respond(connection, MHD_HTTP_OK, "application/octet-stream", scrape.bytes,
                           scrape.size);
}

static const char *seconds_asked(struct MHD_Connection *connection)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
}

static enum MHD_Result get_cpu(struct MHD_Connection *connection, const struct selector *selector)
{
    const char *asked = seconds_asked(connection);
    char *rest = NULL;
    double seconds = asked ? strtod(asked, &rest) : DEFAULT_SECONDS;
    if ((rest && *rest) || !(seconds > 0 && seconds <= SECONDS_MAX))
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "seconds must be above 0, and at most 600");
    return deliver(connection, scrape_cpu(selector, seconds));
}

static enum MHD_Result get_heap(struct MHD_Connection *connection, const struct selector *selector,
                                const char *shown)
{
    if (seconds_asked(connection))
        return refuse(connection, MHD_HTTP_BAD_REQUEST,
                      "a heap profile takes no seconds; fetch two, and use pprof -base");
    return deliver(connection, scrape_heap(selector, shown));
}

static enum MHD_Result route(void *selector, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *upload,
                             size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    if (strcmp(path, ROUTE_PREFIX "heap") == 0)
        return get_heap(connection, selector, "inuse_space");
    if (strcmp(path, ROUTE_PREFIX "allocs") == 0)
        return get_heap(connection, selector, "alloc_space");
    if (strcmp(path, ROUTE_PREFIX "profile") == 0)
        return get_cpu(connection, selector);
    if (strncmp(path, ROUTE_PREFIX, strlen(path)) == 0)
        return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", xstrdup(index_page),
                       strlen(index_page));
    return refuse(connection, MHD_HTTP_NOT_FOUND, "there is no such profile; see " ROUTE_PREFIX);
}

int routes_serve(int listener, const struct selector *selector)
{
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION;
    if (!MHD_start_daemon(flags, 0, NULL, NULL, route, (void *)selector, MHD_OPTION_LISTEN_SOCKET,
                          listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                          MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END))
        return fail("cannot start the HTTP server");
    return 0;
}
