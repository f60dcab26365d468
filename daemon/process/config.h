/* The daemon's settings, from its command line and the environment. */
#pragma once

#include "daemon/process/quota.h"
#include "kernel/target.h"
#include "proto/address.h"

struct config {
    struct sockaddr_un address;
    int listener;             /* from systemd, or -1 */
    char state_dir[PATH_MAX]; /* "" if there is no home folder to have it in */
    char worker_path[PATH_MAX];
    const char *cpu; /* NULL for the host's */
    int n_threads;
    bool detach;
    bool is_on_demand; /* a client started it */
    bool is_private;   /* it serves that client alone, and only reads the state folder */
    bool is_system;
    int64_t quotas[N_QUOTAS];
    int64_t max_cache_bytes;
    uint64_t idle_exit_ms; /* 0 for never */
    uint64_t worker_idle_ms;
    uint64_t compile_timeout_ms;
    uint64_t stall_timeout_ms;
};

/* Exits after --help and --version, and with status 2 on wrong usage. */
bool config_read(struct config *config, int argc, char **argv, struct error *err);
