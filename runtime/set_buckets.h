/* Lays a small set out in buckets (`struct set_layer` in abi.h). Any thread. */
#pragma once

#include "kernel/abi.h"

/* Past this many, the layers cost more than a table's gather does. */
enum { MAX_BUCKETED_MEMBERS = 64 };

/* The distinct members, dealt out by one choice of factors. */
struct buckets {
    uint64_t factors;
    int depth;
    int n_members;
    struct bucket_place {
        uint64_t member;
        uint8_t bucket;
        uint8_t layer;
        int16_t below; /* the place in the layer before, or -1 */
    } places[MAX_BUCKETED_MEMBERS];
};

/* `members` have `size` bytes. This tries harder for shallow buckets the more `n_lookups` there
 * will be. */
void buckets_choose(struct buckets *buckets, int size, const uint64_t *members, int n_members,
                    int64_t n_lookups);

/* Writes `buckets->depth` layers. */
void buckets_fill(const struct buckets *buckets, int size, struct set_layer *layers);
