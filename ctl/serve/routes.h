/* The HTTP side of `serve`: the routes of Go's net/http/pprof that scrapers know. */
#pragma once

#include "target/target.h"

#define ROUTE_PREFIX "/debug/pprof/"

/* Answers on a listening socket from now on, on threads of its own. */
int routes_serve(int listener, const struct selector *selector);
