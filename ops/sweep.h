/* Calls a kernel over a range of a launch's elements, as boxes of rows and columns, in chunks, on
 * threads. Private to launch.c. */
#pragma once

#include "ops/launch.h"

struct sweep {
    const struct launch *launch;
    const struct kernel *kernel;
    const struct launch_limits *limits;
    const int64_t *strides[MAX_OPERANDS]; /* the launch's, or those of a copy */
    struct kernel_args args;              /* but for the box, the offsets and the position */
};

/* Points an operand at its elements. */
static inline void sweep_bind(struct sweep *sweep, int index, char *data, const int64_t *strides)
{
    const struct launch_operand *operand = &sweep->launch->operands[index];
    sweep->strides[index] = strides;
    sweep->args.operands[index] = (struct kernel_operand){
        .data = data,
        .row_stride = sweep->launch->rank > 1 ? strides[1] : 0,
        .col_stride = operand->dtype == DTYPE_MASK ? operand->packed_stride : strides[0],
    };
}

/* The threads that the launch is large enough to repay. */
int sweep_threads(const struct sweep *sweep);

int64_t sweep_n_chunks(const struct sweep *sweep);

/* Runs one entry over every element, on this thread. Advances `*position` through the stream. */
bool sweep_serial(struct sweep *sweep, enum entry entry, int64_t *position, struct error *err);

/* The same on `n_threads`. Chunk `i` starts from `positions[i]` and leaves its end there; NULL
 * will do where there is no stream. */
bool sweep_parallel(const struct sweep *sweep, enum entry entry, int n_threads, int64_t *positions,
                    struct error *err);
