/* The service's side of systemd's protocols: sd_listen_fds(3), sd_notify(3) and the journal's
 * stream. They are stable and small, and libsystemd would bring its compression and crypto
 * libraries into every daemon. Main thread, but for the last function. */
#pragma once

#include "proto/address.h"

#include <stdint.h>

/* Sets `listener` to the socket that systemd passed, and `address` to its path; or to -1, if it
 * passed none. */
bool systemd_take_listener(int *listener, struct sockaddr_un *address, struct error *err);

/* Sends a state such as "READY=1", if anyone is listening for it. */
void systemd_notify(const char *state);

/* The longest that the daemon may go without "WATCHDOG=1"; 0 for ever. */
uint64_t systemd_watchdog_ms(void);

/* Whether standard error is the journal. Any thread. */
bool systemd_has_stderr(void);
