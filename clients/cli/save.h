/* Writes a request's outputs to their files. */
#pragma once

#include "cli.h"
#include "npy.h"

/* `-` is standard output. Every file is written beside its place first, and none is replaced until
 * all are complete. It complains of a failure. */
enum exit_status save_all(const char *const *paths, struct npy *const *arrays, int n);
