/* Runs plans, on whichever back end: makes a plan's launch, loads its kernel, and runs the two on a
 * request's tensors. Any thread. */
#pragma once

#include "runtime/backend.h"

/* Schedules a plan of the request. It reads no tensor and allocates nothing. */
bool launch_init(struct launch *launch, const struct plan *plan, const struct request *request,
                 struct error *err);

/* Loads the image in a write-sealed memfd, which the caller still owns. Returns one reference. */
struct kernel *kernel_load(const struct kernel_key *key, int fd, struct error *err);

/* The addresses of the request's own tensors. */
void addresses_init(struct addresses *addresses, const struct request *request);

/* Runs a launch. That of an empty plan takes a NULL kernel. A compress sets `*n_true` to how many
 * elements of its mask are true, even if they do not fit.
 *
 * An input that overlaps an output is read as if it had been copied first. Only such copies, other
 * temporaries, a large set and threads can allocate. On failure nothing is written, except after
 * ERR_TIMEOUT. */
static inline bool launch_run(const struct launch *launch, const struct kernel *kernel,
                              const struct addresses *addresses, const struct launch_limits *limits,
                              int64_t *n_true, struct error *err)
{
    return launch->backend->run(launch, kernel, addresses, limits, n_true, err);
}
