/* The daemon's settings, from its command line and the environment. */
#pragma once

#include "ops/target.h"
#include "proto/address.h"

struct config {
    struct sockaddr_un address;
    char state_dir[PATH_MAX];
    char worker_path[PATH_MAX];
    const char *cpu; /* NULL for the host's */
    int n_threads;
    bool detach;
    uint64_t idle_exit_ms; /* 0 for never */
    uint64_t worker_idle_ms;
    uint64_t compile_timeout_ms;
};

/* Exits after --help and --version, and with status 2 on wrong usage. */
bool config_read(struct config *config, int argc, char **argv, struct error *err);
