/* The daemon's places in the file system: its socket and its state folder, each held by a lock that
 * the kernel drops when the process ends, however it ends. Main thread. */
#pragma once

#include "daemon/process/config.h"
#include "daemon/process/generation.h"

/* A daemon that cannot write its state still serves, from what it can read and from memory. */
enum state_access { STATE_WRITABLE, STATE_READ_ONLY, STATE_ABSENT };

struct home {
    const struct config *config;
    int socket_lock;
    int state_lock;
    int listener;
    struct generation generation;
    /* These tell whether files are still those that the daemon started with. 0 is for no file. */
    uint64_t socket_inode;
    uint64_t state_lock_inode;
    uint64_t worker_stamp;
    uint64_t state_stamp;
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

/* Replaces any socket that a dead daemon left. Under socket activation, the socket is systemd's to
 * create and to remove. */
bool home_listen(struct home *home, struct error *err);
void home_stop_listening(struct home *home);

/* Whether the state folder has changed since this was last asked, or since home_claim(). */
bool home_state_has_changed(struct home *home);

/* Why the daemon should make way for another, as a reason for the log, or NULL. Any thread. The
 * second looks only at the socket. */
const char *home_find_loss(const struct home *home);
const char *home_find_lost_socket(const struct home *home);
