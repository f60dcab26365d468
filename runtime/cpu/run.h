/* One run of a launch: its addresses, its temporaries and its kernel's arguments. The thread that
 * began the run changes it, and the pool's threads only read it. */
#pragma once

#include "runtime/cpu/schedule.h"

struct run {
    const struct launch *launch;
    const struct plan *plan;
    const struct schedule *schedule;
    const struct axes *axes; /* the launch's, or those of a part (sweep.c) */
    const struct kernel *kernel;
    const struct addresses *addresses;
    const struct launch_limits *limits;
    const int64_t *strides[MAX_OPERANDS]; /* the axes', or those of a copy */
    struct temporary *temporaries;
    struct window *window;   /* or NULL */
    atomic_bool *has_answer; /* NULL unless one true element settles the result */
    char *bands;             /* for each thread, if it stages bands of rows */
    int64_t chunk_elems;     /* or a few more, to end with a row */
    int n_threads;           /* that it is large enough for */
    bool is_in_burst;        /* of the pool, when the run began */
    struct kernel_args args; /* but for the box, the offsets and the position */
};

void run_fini(struct run *run);

/* The view of the only output. */
static inline const struct view *run_output(const struct run *run)
{
    const struct view *sequence = run->addresses->sequence;
    return sequence && plan_sink(run->plan)->sequence == SEQUENCE_WRITTEN
               ? sequence
               : run->plan->outputs[0].view;
}

/* Memory that lasts until run_fini(), or NULL. */
void *run_allocate(struct run *run, int64_t size, struct error *err);
/* A dense copy of the first `n_elems` elements of a view at `data`, likewise. */
char *run_copy(struct run *run, const struct view *view, char *data, int64_t n_elems,
               struct error *err);
/* Writes the first `n_elems` elements of a view of the output from a dense copy. */
bool run_copy_out(const struct run *run, const struct view *view, const char *dense,
                  int64_t n_elems, struct error *err);

/* Points an operand at its elements. */
static inline void run_bind(struct run *run, int index, char *data, const int64_t *strides)
{
    run->strides[index] = strides;
    run->args.operands[index] = (struct kernel_operand){
        .data = data,
        .row_stride = run->axes->rank > 1 ? strides[1] : 0,
        .col_stride = strides[0],
    };
}

/* The bytes, or bits, from index 0 to index `i` of an operand along an axis. */
static inline int64_t run_offset(const struct run *run, int index, int axis, int64_t i)
{
    if (run->axes->has_blocks && run->axes->blocked_axis[index] == axis) {
        const struct view *view = run->plan->operands[index].view;
        return view_offset(view, view->blocked_axis, i);
    }
    return i * run->strides[index][axis];
}
