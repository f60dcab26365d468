/* The file that a daemon hands to its clients, which map it and read it on every call. Their
 * records are good for as long as it reads the same.
 *
 * The next daemon uses the same file if it can. If the file was deleted, only the daemon that has
 * it open can still reach the clients that have it mapped. So they must also learn of that daemon's
 * end, which Linux tells them even after SIGKILL: `owner` is a robust futex. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>

/* The file's usual path is the socket's with this added. */
#define GENERATION_SUFFIX ".generation"

struct generation_file {
    uint64_t counter;      /* rises at each change to the registry, and when a daemon starts */
    uint32_t owner;        /* the daemon's pid, and FUTEX_OWNER_DIED once it has ended */
    uint32_t is_on_demand; /* a client started it, so another may start the next */
};
