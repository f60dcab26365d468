#include "ops/set_buckets.h"

#include "base/cleanup.h"

#include <string.h>

/* A trial takes about as long as one layer does for a thousand lookups. */
enum { LOOKUPS_PER_TRIAL = 4096, MAX_TRIALS = 128 };

/* Of a member with no bits past its size. */
static int bucket_of(uint64_t member, uint64_t factors)
{
    uint32_t sum = 0;
    for (int shift = 0; shift < 64; shift += 16)
        sum += (uint32_t)(member >> shift) * (uint32_t)(factors >> shift);
    return (uint16_t)sum >> BUCKET_SHIFT;
}

static int keep_distinct(uint64_t *members, int n, int size)
{
    uint64_t seen = 0; /* a filter, which spares most members the search */
    int n_distinct = 0;
    for (int i = 0; i < n; i++) {
        uint64_t member = members[i] & UINT64_MAX >> (64 - 8 * size);
        uint64_t bit = UINT64_C(1) << (member * UINT64_C(0x9e3779b97f4a7c15) >> 58);
        int k = seen & bit ? 0 : n_distinct;
        while (k < n_distinct && members[k] != member)
            k++;
        if (k == n_distinct)
            members[n_distinct++] = member;
        seen |= bit;
    }
    return n_distinct;
}

static int64_t depth_with(uint64_t factors, const uint64_t *members, int n)
{
    uint8_t counts[N_BUCKETS] = { 0 };
    int64_t depth = 0;
    for (int i = 0; i < n; i++)
        depth = max_i64(depth, ++counts[bucket_of(members[i], factors)]);
    return depth;
}

void buckets_choose(struct set_table *table, int size, uint64_t *members, int *n_members,
                    int64_t n_lookups)
{
    int n = *n_members = keep_distinct(members, *n_members, size);
    int64_t n_trials = min_i64(1 + n_lookups / LOOKUPS_PER_TRIAL, MAX_TRIALS);
    /* Each word of the first is near 2^16 times an irrational, which spreads a progression well. */
    uint64_t factors = UINT64_C(0x3c6fbb676a099e37);
    table->depth = INT64_MAX;
    for (; n_trials > 0 && table->depth > div_ceil(n, N_BUCKETS); n_trials--) {
        int64_t depth = depth_with(factors, members, n);
        if (depth < table->depth) {
            table->depth = depth;
            table->bucket_factors = factors;
        }
        factors = (factors ^ factors >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
        factors |= UINT64_C(0x0001000100010001);
    }
}

void buckets_fill(const struct set_table *table, int size, const uint64_t *members, int n_members,
                  struct set_layer *layers)
{
    for (struct set_layer *layer = layers; layer < layers + table->depth; layer++) {
        for (int bucket = 0; bucket < N_BUCKETS; bucket++)
            layer->members[bucket] = members[0];
        for (int k = 0; k < size; k++)
            memset(layer->bytes[k], (uint8_t)(members[0] >> 8 * k), N_BUCKETS);
    }
    uint8_t counts[N_BUCKETS] = { 0 };
    for (int i = 0; i < n_members; i++) {
        int bucket = bucket_of(members[i], table->bucket_factors);
        struct set_layer *layer = &layers[counts[bucket]++];
        layer->members[bucket] = members[i];
        for (int k = 0; k < size; k++)
            layer->bytes[k][bucket] = (uint8_t)(members[i] >> 8 * k);
    }
}
