/* Sending a request to the daemon. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/link.h"
#include "ops/plan/pipeline.h"

/* Runs a request that has been planned here, and has elements. */
bool served_run(opkiln_client *client, const struct pipeline *pipeline, int64_t *counts,
                struct error *err);

/* Begins a call to a method that takes a request without its contents. */
bool served_begin_description(struct link *link, const char *method, const struct request *request,
                              struct error *err);
