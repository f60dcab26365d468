/* Compiled kernels, in `cache.db`. It is disposable: a file that cannot be read is replaced, and an
 * entry that fails its checksum is a miss. One thread at a time; every call may wait for the disk.
 *
 * An entry is found by its whole key and its toolchain, which names the generator, LLVM and, for a
 * kernel that is tuned for "host", the machine. So builds and machines can share a state folder
 * without ever sharing code. */
#pragma once

#include "kernel/key.h"

#include <stdatomic.h>

struct cache;

/* Any thread may read these. The last two count from the cache's opening. */
struct cache_counts {
    _Atomic int64_t n_entries;
    _Atomic int64_t n_bytes; /* of the file */
    _Atomic int64_t n_evicted;
    _Atomic int64_t n_damaged; /* entries, and whole files */
};

struct cache_settings {
    const char *path; /* NULL for a cache that keeps nothing */
    const char *generator;
    uint32_t host_signature;
    int64_t max_bytes;
    bool is_read_only;
};

/* Where the file cannot be written it is only read, and where it cannot be read either, every
 * lookup misses; cache_put() then says why. NULL only if memory runs out. */
struct cache *cache_open(const struct cache_settings *settings, struct cache_counts *counts,
                         struct error *err);
void cache_close(struct cache *cache);

/* Appends the key's image to `image`, or nothing for a miss. */
bool cache_get(struct cache *cache, const struct kernel_key *key, struct text *image,
               struct error *err);

/* Evicts the least recently used entries until the file fits its cap. `now_us` is the time of day.
 */
bool cache_put(struct cache *cache, const struct kernel_key *key, const void *image, size_t size,
               int64_t compile_us, int64_t now_us, struct error *err);

struct cache_use {
    const struct kernel_key *key;
    int64_t at_us;
};

/* Notes when these entries were last used. A failure costs only the order of eviction. */
void cache_note_uses(struct cache *cache, const struct cache_use *uses, int n_uses);

/* How many other entries differ from `key` only in the row length that is compiled in. */
bool cache_count_variants(struct cache *cache, const struct kernel_key *key, int64_t *n_variants,
                          struct error *err);

struct cache_entry {
    int64_t id;
    const char *description;
    const char *cpu;
    const char *isa;
    int64_t size;
    int64_t compile_us;
    const char *created; /* ISO 8601, UTC, as is the next */
    const char *used;
    const struct kernel_key *key; /* NULL unless this toolchain made it */
};

/* Visits up to `limit` entries whose ids follow `after`. What they point to lasts for the visit. */
bool cache_list(struct cache *cache, int64_t after, int64_t limit,
                void (*visit)(void *context, const struct cache_entry *entry), void *context,
                struct error *err);

bool cache_clear(struct cache *cache, int64_t *n_removed, struct error *err);
