/* The process's kernel threads. They start on first need and sleep when idle. Any thread. */
#pragma once

#include "base/error.h"

enum { MAX_THREADS = 256 };

/* OPKILN_THREADS, or else the processors that this thread may use. */
bool pool_default_threads(int *n_threads, struct error *err);

/* Calls `work` on this thread, and on up to `n_threads - 1` others that wake before it returns.
 * So `work` must take pieces until none are left, and cannot count on any help. Returns when every
 * call has. */
void pool_run(int n_threads, void (*work)(void *context), void *context);
