/* What one user of a system daemon may have, across all of their connections. Any thread. */
#pragma once

#include <stdint.h>

enum quota {
    QUOTA_CONNECTIONS,
    QUOTA_FDS,
    QUOTA_BUFFERS,
    QUOTA_MAPPED_BYTES,
    QUOTA_SET_BYTES,
    QUOTA_TEMPORARY_BYTES,
    QUOTA_QUEUED_BYTES,
    QUOTA_COMPILES,
    QUOTA_RECORDS, /* the registry counts these two, at each import */
    QUOTA_RECORD_BYTES,
    N_QUOTAS
};

struct quota_info {
    const char *name;
    const char *unit; /* as in "1024 connections" */
    int64_t fallback;
};

extern const struct quota_info quotas[N_QUOTAS];
