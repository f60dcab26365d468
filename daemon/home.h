/* The daemon's places in the file system: its socket and its state folder, each held by a lock that
 * the kernel drops when the process ends, however it ends. Main thread. */
#pragma once

#include "daemon/config.h"

struct home {
    const struct config *config;
    int socket_lock;
    int state_lock;
    int listener;
    int generation; /* read-only, for clients to map */
};

enum claim { CLAIMED, ALREADY_SERVED, CLAIM_FAILED };

/* Takes both locks, waiting for a daemon that is starting or leaving. Sets `err` unless CLAIMED.
 * Call home_fini() whatever the outcome. */
enum claim home_claim(struct home *home, const struct config *config, struct error *err);
void home_fini(struct home *home);

struct path {
    char chars[PATH_MAX + 32];
};

/* A file of the state folder. */
struct path home_path(const struct home *home, const char *name);

/* Changes the counter that clients compare on each call, so that they fetch their records again. */
bool home_raise_generation(struct home *home, struct error *err);

/* Replaces any socket that a dead daemon left. */
bool home_listen(struct home *home, struct error *err);
void home_stop_listening(struct home *home);
