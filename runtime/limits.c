#include "runtime/limits.h"

#include "base/cleanup.h"

bool limits_default_threads(int *n_threads, struct error *err)
{
    const char *setting = env_get("OPKILN_THREADS");
    char *end = NULL;
    long n = setting ? strtol(setting, &end, 10) : min_i64(usable_cpus(), MAX_THREADS);
    if (setting && (*end || n < 1 || n > MAX_THREADS))
        return fail(err, ERR_ARGUMENT, "OPKILN_THREADS must be from 1 to %d, not '%.64s'",
                    MAX_THREADS, setting);
    *n_threads = (int)n;
    return true;
}
