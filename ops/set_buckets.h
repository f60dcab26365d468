/* Lays a small set out in buckets (`struct set_layer` in abi.h). Private to set.c. */
#pragma once

#include "ops/abi.h"

/* Past this many, the layers cost more than a table's gather does. */
enum { MAX_BUCKETED_MEMBERS = 64 };

/* `members` have `size` bytes, and are made distinct in place. This chooses the table's factors and
 * depth, and tries harder for a shallow one the more `n_lookups` there will be. */
void buckets_choose(struct set_table *table, int size, uint64_t *members, int *n_members,
                    int64_t n_lookups);

/* Writes `table->depth` layers. */
void buckets_fill(const struct set_table *table, int size, const uint64_t *members, int n_members,
                  struct set_layer *layers);
