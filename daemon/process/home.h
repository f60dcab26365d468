/* The daemon's places in the file system: its socket and its state folder, each held by a lock that
 * the kernel drops when the process ends, however it ends. Main thread. */
#pragma once

#include "daemon/process/config.h"

/* A daemon that cannot write its state still serves, from what it can read and from memory. */
enum state_access { STATE_WRITABLE, STATE_READ_ONLY, STATE_ABSENT };

struct home {
    const struct config *config;
    int socket_lock;
    int state_lock;
    int listener;
    int generation;        /* read-only, for clients to map */
    int generation_writer; /* -1 if it has no file, and so the registry cannot change */
    ino_t socket_inode;
    enum state_access state;
    struct error state_problem; /* why the state is not writable */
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

/* Replaces any socket that a dead daemon left. Under socket activation, the socket is systemd's to
 * create and to remove. */
bool home_listen(struct home *home, struct error *err);
void home_stop_listening(struct home *home);

/* Whether clients still find our socket at its path. */
bool home_is_reachable(const struct home *home);
