#include "clients/c/checks.h"

#include "base/version.h"

static _Thread_local struct error last_error;

opkiln_status report(const struct error *err)
{
    last_error = *err;
    return (opkiln_status)err->code;
}

const char *opkiln_last_error(void)
{
    return last_error.message;
}

bool check_struct_size(const void *object, size_t first_size, size_t size, const char *type,
                       struct error *err)
{
    enum { MAX_STRUCT_BYTES = 4096 };
    uint32_t stated = *(const uint32_t *)object;
    if (stated < first_size || stated > MAX_STRUCT_BYTES)
        return fail(err, ERR_ARGUMENT, "the struct_size of an %s is %u, not %zu", type, stated,
                    size);
    for (size_t i = size; i < stated; i++)
        if (((const char *)object)[i])
            return fail(err, ERR_VERSION, "an %s uses fields that libopkiln %s does not know", type,
                        VERSION);
    return true;
}
