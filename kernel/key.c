#include "kernel/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t key_hash(const struct kernel_key *key)
{
    return XXH3_64bits(key, key_size(key));
}
