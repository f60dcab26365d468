#include "daemon/process/quota.h"

const struct quota_info quotas[N_QUOTAS] = {
    [QUOTA_CONNECTIONS] = { "connections", "connections", 1024 },
    [QUOTA_FDS] = { "fds", "fds on their way to or from the daemon", 2048 },
    [QUOTA_BUFFERS] = { "buffers", "registered buffers", 4096 },
    [QUOTA_MAPPED_BYTES] = { "mapped_bytes", "bytes of registered buffers", INT64_C(256) << 30 },
    [QUOTA_SET_BYTES] = { "set_bytes", "bytes of prepared sets and their tables", 1 << 30 },
    [QUOTA_TEMPORARY_BYTES] = { "temporary_bytes", "bytes that calls under way work in",
                                INT64_C(4) << 30 },
    [QUOTA_QUEUED_BYTES] = { "queued_bytes", "bytes of unanswered calls and unread replies",
                             256 << 20 },
    [QUOTA_COMPILES] = { "compiles", "compiles a minute", 2000 },
    [QUOTA_RECORDS] = { "records", "stored records", 10000 },
    [QUOTA_RECORD_BYTES] = { "record_bytes", "bytes of stored records", 64 << 20 },
};
