/* A launch: how to sweep a kernel over a request's elements, and the code that does it.
 *
 * It holds no addresses and never changes, so threads may share one and run it on other tensors of
 * the same geometry. The views that it points to are its plan's and its request's. */
#pragma once

#include "ops/record/record.h"
#include "runtime/cpu/repeats.h"
#include "runtime/kernel.h"
#include "runtime/limits.h"
#include "runtime/set.h"

/* Elements between two checks for cancellation, and the unit that threads share out. A small
 * launch has smaller chunks, down to the least that a thread is worth. */
enum { CHUNK_ELEMS = MAX_BAKED_COLS, MIN_CHUNK_ELEMS = 8192 };

/* From here on, prefetching gains a tenth. In a cache it would lose as much. */
enum { MIN_LARGE_ELEMS = 4 << 20 };

enum { NO_INPUT = -1 };

/* Every block of a format is this many elements, or twice as many. */
enum { MIN_BLOCK = 16 };

struct launch_operand {
    int input;        /* of the request; NO_INPUT for the output */
    int node;         /* that loads it */
    enum dtype dtype; /* DTYPE_MASK for packed bits, whose strides count bits */
    bool is_staged;   /* packed bits whose bytes are not in line pass through a dense copy */
    bool is_buffered; /* by the launch's `staging` */
    bool has_step_2;  /* and a kernel that relies on it */
    int64_t n_words;  /* of a staged row, which need not be all that it has */
    int blocked_axis; /* of the launch, along which the view has its blocks; or -1 */
    const struct view *view;
    struct span span;
    int64_t strides[MAX_RANK];
};

struct launch_set {
    int input; /* NO_INPUT for a list, whose view has its data */
    bool is_prepared;
    struct set_recipe recipe;
    struct view members;
};

/* REDUCE_ALL is true when its mask selects nothing, so that mask is the complement. */
enum reduction { REDUCE_COUNT, REDUCE_ANY, REDUCE_ALL };

/* See staging.h. */
enum staging { STAGING_NONE, STAGING_ROWS, STAGING_TILES };

struct launch {
    enum sink sink;
    /* The launch covers this many elements from the start, which need not be all. Without any, it
     * has no axes. */
    int64_t n_elems;
    /* The axes left after merging, innermost first, and at least one. */
    int rank;
    int64_t extents[MAX_RANK];
    const struct view *out;
    const struct view *result;
    bool is_short_row; /* one call of a kernel that stores is all that there is to do */
    enum staging staging;
    bool keeps_mask;
    bool keeps_order;    /* the elements go in row-major order */
    int aligned_operand; /* each row is cut where this one reaches a cache line; or -1 */
    bool has_baked_rows;
    bool has_blocks;
    bool is_blocked[MAX_RANK]; /* with blocks: whether some operand has its own along the axis */

    /* SINK_BITS: they run on across rows; or else each row takes so many bytes, and padding
     * follows. */
    bool has_flat_bits;
    int64_t n_row_bytes;
    struct repeats repeats;
    /* Of a scatter or a fill: the operand that unselected elements come from, or 0. */
    int kept_operand;
    /* SINK_SCATTER */
    int source_input;
    const struct view *source;
    /* SINK_COMPRESS: the kernel's indices become coordinates in `shape`. */
    bool only_counts;
    bool writes_indices;
    struct shape shape;
    /* SINK_COUNT */
    enum reduction reduction;

    int n_operands;
    int n_sets;
    struct launch_operand operands[MAX_OPERANDS]; /* the output, then one for each load */
    uint64_t scalars[MAX_SCALARS];
    struct launch_set sets[MAX_SETS];
};

/* The operand whose memory a launch follows when it may go in any order. */
static inline int launch_leader(const struct launch *launch)
{
    return launch->sink == SINK_COUNT && launch->n_operands > 1;
}

static inline bool launch_stops_at_first(const struct launch *launch)
{
    return launch->sink == SINK_COUNT && launch->reduction != REDUCE_COUNT;
}

/* Adds the axis whose strides have been put at `launch->rank`. If it only carries on where the one
 * inside it stops, in every operand, and `may_merge`, that one grows instead. */
static inline void launch_add_axis(struct launch *launch, int64_t extent, bool may_merge)
{
    int inner = launch->rank - 1;
    for (int i = 0; i < launch->n_operands && may_merge; i++)
        may_merge = launch->operands[i].strides[inner + 1] ==
                    launch->operands[i].strides[inner] * launch->extents[inner];
    if (may_merge)
        launch->extents[inner] *= extent;
    else
        launch->extents[launch->rank++] = extent;
}

/* For a call of the kernel that has no sweep, stream or set. The operands are the caller's to set.
 * An initialiser would clear them all, which takes longer than a small kernel. */
static inline void launch_init_args(const struct launch *launch, struct kernel_args *args,
                                    int64_t n_rows, int64_t n_cols)
{
    args->n_rows = n_rows;
    args->n_cols = n_cols;
    args->first_index = args->position = args->in_place = args->may_repeat = args->is_large = 0;
    args->scalars = launch->scalars;
}

/* Where each tensor's first element is. */
struct addresses {
    char *out;
    /* NULL, or in place of the launch's view of a scatter's source or a compress's output. Both
     * views must be dense and of rank 1, and that tensor no other operand. */
    const struct view *stream;
    union {
        char *data;
        struct set *set;
    } inputs[MAX_INPUTS];
};

/* Runs a launch; one without elements takes a NULL kernel. A compress sets `*n_selected`.
 *
 * An input that overlaps the output is read as if it had been copied first. Only such copies, a
 * strided stream, a large set, a kept mask and threads can allocate. On failure nothing is written,
 * except after ERR_TIMEOUT. */
bool launch_run(const struct launch *launch, const struct kernel *kernel,
                const struct addresses *addresses, const struct launch_limits *limits,
                int64_t *n_selected, struct error *err);

/* Refuses a selection that is longer than its output. */
bool launch_check_room(const struct view *out, int64_t n_selected, struct error *err);
