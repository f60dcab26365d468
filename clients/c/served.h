/* Sending a request to the daemon. Any thread. Private to libopkiln. */
#pragma once

#include "clients/c/client.h"
#include "ops/plan.h"

/* Runs a request that has been planned here, and has elements. */
bool served_run(opkiln_client *client, const struct request *request, const struct plan *plan,
                int64_t *n_selected, struct error *err);

/* Writes the parameters of `Explain`. */
void served_describe(struct text *call, const struct request *request);
