/* One run of a launch: calls its kernel over the elements, as boxes of rows and columns, in chunks,
 * on threads. Private to launch.c and the files named below. */
#pragma once

#include "runtime/launch.h"

struct sweep {
    const struct launch *launch;
    const struct kernel *kernel;
    const struct addresses *addresses;
    const struct launch_limits *limits;
    const int64_t *strides[MAX_OPERANDS]; /* the launch's, or those of a copy */
    struct temporary *temporaries;
    struct window *window;   /* or NULL */
    bool is_in_burst;        /* of the pool, when the run began */
    struct kernel_args args; /* but for the box, the offsets and the position */
};

void sweep_fini(struct sweep *sweep);

static inline const struct view *sweep_output(const struct sweep *sweep)
{
    const struct view *stream = sweep->addresses->stream;
    return stream && sweep->launch->sink == SINK_COMPRESS ? stream : sweep->launch->out;
}

/* Memory that lasts until sweep_fini(), or NULL. */
void *sweep_allocate(struct sweep *sweep, int64_t size, struct error *err);
/* A dense copy of the first `n_elems` elements of a view at `data`, likewise. */
char *sweep_copy(struct sweep *sweep, const struct view *view, char *data, int64_t n_elems,
                 struct error *err);
/* Writes the output's first `n_elems` elements from a dense copy. */
bool sweep_copy_out(const struct sweep *sweep, const char *dense, int64_t n_elems,
                    struct error *err);

/* Points an operand at its elements. */
static inline void sweep_bind(struct sweep *sweep, int index, char *data, const int64_t *strides)
{
    sweep->strides[index] = strides;
    sweep->args.operands[index] = (struct kernel_operand){
        .data = data,
        .row_stride = sweep->launch->rank > 1 ? strides[1] : 0,
        .col_stride = strides[0],
    };
}

/* The bytes, or bits, from index 0 to index `i` of an operand along an axis of the launch. */
static inline int64_t sweep_offset(const struct sweep *sweep, int index, int axis, int64_t i)
{
    const struct launch_operand *operand = &sweep->launch->operands[index];
    if (operand->blocked_axis == axis)
        return view_offset(operand->view, operand->view->blocked_axis, i);
    return i * sweep->strides[index][axis];
}

/* Each element is read before it is written, so an operand that is the output's very view needs no
 * copy. */
bool sweep_is_the_output(const struct sweep *sweep, int index);

/* Where chunk number `i` starts; past the last, at the end. No two chunks share a packed byte. */
int64_t sweep_chunk_start(const struct launch *launch, int64_t i);
int64_t sweep_n_chunks(const struct sweep *sweep);

/* Runs one entry over the elements from `begin` to `end`, and returns `position` advanced. */
int64_t sweep_range(const struct sweep *sweep, struct kernel_args *args, enum entry entry,
                    int64_t begin, int64_t end, int64_t position);

/* Runs one entry over every element, or for `any` and `all` until one is selected. `*n_selected` is
 * how far the kernel advanced.
 *
 * Threads can share a stream only by `positions`, where each chunk starts and the last one ends. A
 * count fills them in, and a run follows them. With NULL, a stream runs on this thread, and can
 * have no window. */
bool sweep_run(struct sweep *sweep, enum entry entry, int64_t *positions, int64_t *n_selected,
               struct error *err);

/* parallel.c: the threads that the launch is large enough to repay; whether that could depend on
 * their being awake; and sweep_run() a chunk at a time, on that many. */
int sweep_threads(const struct sweep *sweep);
bool sweep_may_burst(const struct sweep *sweep);
bool sweep_parallel(struct sweep *sweep, enum entry entry, int64_t *positions, int64_t *n_selected,
                    struct error *err);

/* window.c: gives the stream a window, for a run that follows `positions`; and runs one chunk
 * through it, returning how many elements that selected. */
bool window_open(struct sweep *sweep, const struct view *stream, char *data,
                 const int64_t *positions, struct error *err);
int64_t window_run(const struct sweep *sweep, struct kernel_args *args, int thread, int64_t chunk,
                   const int64_t *positions);

/* streams.c: what surrounds the kernels of a scatter and a compress. */
bool stream_scatter(struct sweep *sweep, struct error *err);
bool stream_compress(struct sweep *sweep, int64_t *n_selected, struct error *err);

/* parts.c: the same as sweep_run(), for a launch that has blocks and keeps no order. */
bool sweep_in_parts(const struct sweep *whole, int64_t *n_selected, struct error *err);

/* sinks.c: what surrounds the kernel of each sink but a plain store. */
bool sink_run(struct sweep *sweep, int64_t *n_selected, struct error *err);
