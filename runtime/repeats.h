/* Moves the bytes of CompareScalar's repeat forms (`struct repeats`): into a plan's temporary, and
 * out of one. Any thread. */
#pragma once

#include "ops/plan/plan.h"

enum { MAX_REPEAT_BITS_BYTES = MAX_REPEATS * sizeof((struct repeats){ 0 }.lane_mask) };

/* Fills `rows`, of REPEAT_BYTES for each repeat, from the source at `data`. Lanes past the source's
 * end take no part, and become 0. */
void repeats_gather(const struct repeats *repeats, char *data, char *rows);

/* Which bits take part, of each 16 bytes of the result. */
void repeats_find_mask(const struct repeats *repeats, uint64_t mask[2]);

/* Copies the bits of the lanes that take part from a dense result to the output at `out`. */
void repeats_merge(const struct plan *plan, const void *result, char *out);
