/* Starts a daemon. Any thread. Private to libopkiln. */
#pragma once

#include "proto/address.h"
#include "runtime/interrupt.h"

/* Returns once the daemon is ready, or has ended. If it gave a reason for that, sets `refusal`.
 * Only connecting tells which, since a program that ignores SIGCHLD never gets an exit status, and
 * since another client's daemon may have won a race. */
bool autostart(const struct sockaddr_un *address, bool is_private, int timeout_ms,
               struct interrupt *interrupt, struct error *refusal, struct error *err);
