/* The process's kernel threads. They start on first need and sleep when idle. Any thread. */
#pragma once

#include "runtime/limits.h"

/* Calls `task` on this thread as number 0, and on up to `n_threads - 1` others that wake before it
 * returns. So `task` must take pieces until none are left, and cannot count on any help. Returns
 * when every call has.
 *
 * With `may_spin`, the others look out for another task for a moment before they sleep. Without
 * it they are those of any borrowed pool, where number 0 may be another thread's too. */
void pool_run(int n_threads, bool may_spin, void (*task)(void *context, int number), void *context);

bool pool_is_borrowed(bool may_spin);

/* Whether the last task ended so lately that threads are still awake, or are worth waking for the
 * calls that are likely to follow. A run on one thread counts too, once it is noted. */
bool pool_is_in_burst(void);
void pool_note_run(void);
