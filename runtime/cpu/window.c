#include "runtime/cpu/window.h"

#include "runtime/cpu/boxes.h"

struct window {
    struct view sequence;
    int64_t n_bytes; /* of each buffer */
    char buffers[];
};

bool window_open(struct run *run, const struct view *sequence, char *data, const int64_t *positions,
                 int n_threads, struct error *err)
{
    int64_t n_elems = 0;
    for (int64_t i = 0, n_chunks = chunk_count(run); i < n_chunks; i++)
        n_elems = max_i64(n_elems, positions[i + 1] - positions[i]);
    int64_t n_bytes = n_elems * dtype_size(sequence->dtype);
    struct window *window = run_allocate(run, (int64_t)sizeof *window + n_bytes * n_threads, err);
    if (!window)
        return false;
    window->sequence = *sequence;
    window->sequence.data = data;
    window->n_bytes = n_bytes;
    run->window = window;
    return true;
}

int64_t window_run(const struct run *run, struct kernel_args *args, int thread, int64_t chunk,
                   const int64_t *positions)
{
    enum sink_sequence use = plan_sink(run->plan)->sequence;
    struct window *window = run->window;
    int64_t first = positions[chunk];
    args->sequence = window->buffers + thread * window->n_bytes;
    args->limit = positions[chunk + 1] - first;
    if (use == SEQUENCE_READ)
        view_read(&window->sequence, first, first + args->limit, args->sequence);
    int64_t n = boxes_run(run, thread, args, ENTRY_RUN, chunk_start(run, chunk),
                          chunk_start(run, chunk + 1), 0);
    if (use == SEQUENCE_WRITTEN)
        view_write(&window->sequence, first, first + n, args->sequence);
    return n;
}
