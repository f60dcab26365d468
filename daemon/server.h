/* The daemon's life: starting, idling and stopping. It joins the layers below it, and only main.c
 * uses it. Loop thread. */
#pragma once

#include "daemon/process/home.h"

struct server;

/* Opens the registry and the cache, and listens. NULL on failure. */
struct server *server_new(const struct config *config, struct home *home, struct error *err);

/* Serves until stopped, then frees the server. */
void server_run(struct server *server);
