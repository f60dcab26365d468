/* Compiled kernels, in `cache.db`. It is disposable: a file that cannot be read is replaced, and an
 * entry that fails its checksum is a miss. One thread at a time; every call may wait for the disk.
 *
 * An entry is found by its whole key and its toolchain, which names the generator, LLVM and the
 * machine. So builds and machines can share a state folder without ever sharing code. */
#pragma once

#include "ops/key.h"

struct cache;

/* NULL on failure. */
struct cache *cache_open(const char *path, const char *toolchain, struct error *err);
void cache_close(struct cache *cache);

/* Appends the key's image to `image`, or nothing for a miss. */
bool cache_get(struct cache *cache, const struct kernel_key *key, struct text *image,
               struct error *err);

bool cache_put(struct cache *cache, const struct kernel_key *key, const void *image, size_t size,
               int64_t compile_us, struct error *err);

/* How many other entries differ from `key` only in the extent that they bake. */
bool cache_count_variants(struct cache *cache, const struct kernel_key *key, int64_t *n_variants,
                          struct error *err);

struct cache_entry {
    int64_t id;
    const char *description;
    const char *cpu;
    const char *isa;
    int64_t size;
    int64_t compile_us;
    const char *created; /* ISO 8601, UTC */
    bool is_usable;      /* made by this toolchain */
};

/* Visits up to `limit` entries whose ids follow `after`. Their strings last for the visit. */
bool cache_list(struct cache *cache, int64_t after, int64_t limit,
                void (*visit)(void *context, const struct cache_entry *entry), void *context,
                struct error *err);

bool cache_clear(struct cache *cache, int64_t *n_removed, struct error *err);
