/* The process's one client of opkiln, and the settings that it was opened with. Any thread.
 *
 * It opens at first use. aclFinalize() closes it only if nothing holds it, since programs free
 * memory and executors from destructors that run later. */
#pragma once

#include "status.h"

struct session {
    opkiln_client *client;
    uint32_t flags; /* of every request */
    char *catalog;  /* or NULL */
};

/* Read this only between session_hold() and session_release(). */
extern struct session session;

/* `function` is the public function to name in a message, here and throughout the library. */
aclError session_hold(const char *function);
void session_release(void);
