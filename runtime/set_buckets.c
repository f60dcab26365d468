#include "runtime/set_buckets.h"

#include "base/cleanup.h"

#include <stdbool.h>
#include <string.h>

/* A trial takes about as long as one layer does for a few hundred lookups. */
enum { LOOKUPS_PER_TRIAL = 1024, MAX_TRIALS = 128 };

/* Of a member with no bits past its size. Only the low 16 bits of each product count. */
static int bucket_of(uint64_t member, uint64_t factors)
{
    uint64_t sum = member * factors + (member >> 16) * (factors >> 16) +
                   (member >> 32) * (factors >> 32) + (member >> 48) * (factors >> 48);
    return (uint16_t)sum >> BUCKET_SHIFT;
}

/* Equal members meet in one bucket, so only that is searched for a repeat. */
static void deal(struct buckets *buckets, uint64_t factors, int size, const uint64_t *members,
                 int n_members)
{
    int16_t tops[N_BUCKETS];
    memset(tops, -1, sizeof tops);
    int n = 0, depth = 0;
    for (int i = 0; i < n_members; i++) {
        uint64_t member = members[i] & UINT64_MAX >> (64 - 8 * size);
        int bucket = bucket_of(member, factors), layer = 0, at = tops[bucket];
        for (; at >= 0 && buckets->places[at].member != member; layer++)
            at = buckets->places[at].below;
        if (at >= 0)
            continue;
        buckets->places[n] = (struct bucket_place){ member, bucket, layer, tops[bucket] };
        tops[bucket] = (int16_t)n++;
        depth = layer < depth ? depth : layer + 1;
    }
    buckets->factors = factors;
    buckets->depth = depth;
    buckets->n_members = n;
}

static bool would_be_shallower(const struct buckets *buckets, uint64_t factors)
{
    uint8_t depths[N_BUCKETS] = { 0 };
    bool is_as_deep = false;
    for (int i = 0; i < buckets->n_members; i++)
        is_as_deep |= ++depths[bucket_of(buckets->places[i].member, factors)] == buckets->depth;
    return !is_as_deep;
}

void buckets_choose(struct buckets *buckets, int size, const uint64_t *members, int n_members,
                    int64_t n_lookups)
{
    /* Each word of the first is near 2^16 times an irrational, which spreads a progression well. */
    uint64_t factors = UINT64_C(0x3c6fbb676a099e37);
    deal(buckets, factors, size, members, n_members);
    int64_t n_trials = min_i64(n_lookups / LOOKUPS_PER_TRIAL, MAX_TRIALS);
    for (; n_trials > 0 && buckets->depth > div_ceil(buckets->n_members, N_BUCKETS); n_trials--) {
        factors = (factors ^ factors >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
        factors |= UINT64_C(0x0001000100010001);
        if (would_be_shallower(buckets, factors))
            deal(buckets, factors, size, members, n_members);
    }
}

static inline __attribute__((always_inline)) void fill_sized(const struct buckets *buckets,
                                                             int size, struct set_layer *layers)
{
    for (struct set_layer *layer = layers; layer < layers + buckets->depth; layer++) {
        uint64_t any = buckets->places[0].member;
        for (int bucket = 0; bucket < N_BUCKETS; bucket++)
            layer->members[bucket] = any;
#pragma GCC unroll 8
        for (int k = 0; k < size; k++)
            memset(layer->bytes[k], (uint8_t)(any >> 8 * k), N_BUCKETS);
    }
    for (int i = 0, n = buckets->n_members; i < n; i++) {
        struct bucket_place place = buckets->places[i];
        layers[place.layer].members[place.bucket] = place.member;
#pragma GCC unroll 8
        for (int k = 0; k < size; k++)
            layers[place.layer].bytes[k][place.bucket] = (uint8_t)(place.member >> 8 * k);
    }
}

void buckets_fill(const struct buckets *buckets, int size, struct set_layer *layers)
{
    if (size == 2)
        fill_sized(buckets, 2, layers);
    else if (size == 4)
        fill_sized(buckets, 4, layers);
    else
        fill_sized(buckets, 8, layers);
}
