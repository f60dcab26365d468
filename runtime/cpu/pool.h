/* The process's kernel threads. They start on first need and sleep when idle. Any thread. */
#pragma once

#include "base/error.h"

enum { MAX_THREADS = 256 };

/* OPKILN_THREADS, or else the processors that this thread may use. */
bool pool_default_threads(int *n_threads, struct error *err);

/* Calls `work` on this thread as number 0, and on up to `n_threads - 1` others that wake before it
 * returns. So `work` must take pieces until none are left, and cannot count on any help. Returns
 * when every call has.
 *
 * With `may_spin`, the others look out for more work for a moment before they sleep. */
void pool_run(int n_threads, bool may_spin, void (*work)(void *context, int number), void *context);

/* Whether the last work ended so lately that threads are still awake, or are worth waking for the
 * calls that are likely to follow. Work that ran on one thread counts, once it is noted. */
bool pool_is_in_burst(void);
void pool_note_work(void);
