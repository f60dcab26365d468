/* A launch: how to sweep a kernel over a request's elements, and the code that does it.
 *
 * It holds no addresses and never changes, so threads may share one and run it on other tensors of
 * the same geometry. */
#pragma once

#include "ops/kernel.h"
#include "ops/request.h"

/* Elements between two checks for cancellation, and the unit that threads share out. */
enum { CHUNK_ELEMS = MAX_BAKED_COLS };

enum { NO_INPUT = -1 };

struct launch_operand {
    int input;             /* of the request; NO_INPUT for the output */
    enum dtype dtype;      /* DTYPE_MASK for packed bits, whose strides count bits */
    int64_t packed_stride; /* of packed bits: from one byte to the next */
    struct span span;
    int64_t strides[MAX_RANK];
};

struct launch {
    enum sink sink;
    /* The axes left after merging, innermost first, and at least one. */
    int rank;
    int64_t extents[MAX_RANK];
    /* The launch covers this many elements from the start, which need not be all. */
    int64_t n_elems;
    uint64_t scalars[MAX_SCALARS];
    int n_operands;
    struct launch_operand operands[MAX_OPERANDS]; /* the output, then the inputs */
    /* A scatter's source, and the operand that the unselected elements come from. */
    int source_input;
    int kept_operand;
    struct view source;
};

/* Where each tensor's first element is. */
struct addresses {
    char *out;
    char *inputs[MAX_INPUTS];
};

struct launch_limits {
    int n_threads;
    int64_t deadline_ns;          /* 0 for none */
    const atomic_bool *cancelled; /* or NULL */
};

/* False, with ERR_TIMEOUT, once cancelled or past the deadline. */
bool launch_may_continue(const struct launch_limits *limits, struct error *err);

/* Runs a launch that has elements. An input that overlaps the output, without being the very same
 * view, is copied first; only that, a strided source and threads can allocate.
 *
 * On failure nothing has been written, except after ERR_TIMEOUT. */
bool launch_run(const struct launch *launch, const struct kernel *kernel,
                const struct addresses *addresses, const struct launch_limits *limits,
                struct error *err);
