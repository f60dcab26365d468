/* CompareScalar's repeat forms (docs/operators.md): each repeat compares the same lanes of 8
 * blocks, and the bits of its other lanes keep their values. Any thread. */
#pragma once

#include "base/view.h"

struct addresses;
struct kernel;
struct launch;

enum { BLOCK_BYTES = 32, REPEAT_BLOCKS = 8, REPEAT_BYTES = 256, MAX_REPEATS = 255 };

struct repeats {
    int n_repeats; /* 0 in any other launch */
    int n_lanes;   /* of one repeat: 32, 64 or 128 */
    int n_used;    /* up to the last lane that takes part */
    uint64_t mask[2];
    int64_t block_stride; /* these two count elements of the source */
    int64_t repeat_stride;
};

/* Runs a launch that has repeats. It allocates nothing, and cannot fail. */
void repeats_run(const struct launch *launch, const struct kernel *kernel,
                 const struct addresses *addresses);

/* Copies the bits of the lanes that take part from a dense result to the output at `out`. */
void repeats_merge(const struct launch *launch, const void *result, char *out);
