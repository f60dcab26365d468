/* A kernel's stream is dense. One that is strided passes, a chunk at a time, through a buffer of
 * each thread's own, which stays in its cache. */
#include "runtime/cpu/sweep.h"

struct window {
    struct view stream;
    int64_t n_bytes; /* of each buffer */
    char buffers[];
};

bool window_open(struct sweep *sweep, const struct view *stream, char *data,
                 const int64_t *positions, struct error *err)
{
    int64_t n_elems = 0;
    for (int64_t i = 0, n_chunks = sweep_n_chunks(sweep); i < n_chunks; i++)
        n_elems = max_i64(n_elems, positions[i + 1] - positions[i]);
    int64_t n_bytes = n_elems * dtype_size(stream->dtype);
    struct window *window =
        sweep_allocate(sweep, (int64_t)sizeof *window + n_bytes * sweep_threads(sweep), err);
    if (!window)
        return false;
    window->stream = *stream;
    window->stream.data = data;
    window->n_bytes = n_bytes;
    sweep->window = window;
    return true;
}

int64_t window_run(const struct sweep *sweep, struct kernel_args *args, int thread, int64_t chunk,
                   const int64_t *positions)
{
    const struct launch *launch = sweep->launch;
    struct window *window = sweep->window;
    int64_t first = positions[chunk];
    args->stream = window->buffers + thread * window->n_bytes;
    args->limit = positions[chunk + 1] - first;
    if (launch->sink == SINK_SCATTER)
        view_read(&window->stream, first, first + args->limit, args->stream);
    int64_t n = sweep_range(sweep, args, ENTRY_RUN, sweep_chunk_start(launch, chunk),
                            sweep_chunk_start(launch, chunk + 1), 0);
    if (launch->sink == SINK_COMPRESS)
        view_write(&window->stream, first, first + n, args->stream);
    return n;
}
