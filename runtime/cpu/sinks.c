/* What each sink needs around its kernel: staging, and writing what the kernel leaves. */
#include "runtime/cpu/sweep.h"

static bool clear_padding(const struct sweep *sweep, struct view *rows, struct error *err)
{
    int64_t n_used = sweep->launch->n_row_bytes, n_padding = view_row_bytes(rows) - n_used;
    if (n_padding == 0 || rows->n_elems == 0)
        return true;
    int64_t n_rows = rows->n_elems / rows->shape.extents[rows->shape.rank - 1];
    for (int64_t row = 0; row < n_rows; row++) {
        if (row % CHUNK_ELEMS == 0 && !launch_may_continue(sweep->limits, err))
            return false;
        memset(view_row(rows, row) + n_used, 0, (size_t)n_padding);
    }
    return true;
}

static bool run_bits(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    bool is_staged = launch->operands[0].is_staged;
    struct view rows = is_staged ? *launch->result : *launch->out;
    rows.data =
        is_staged ? sweep_allocate(sweep, view_dense_bytes(&rows), err) : sweep->addresses->out;
    sweep->args.operands[0].data = rows.data;
    int64_t unused;
    return (rows.data || !is_staged) && sweep_run(sweep, ENTRY_RUN, NULL, &unused, err) &&
           (launch->has_flat_bits || clear_padding(sweep, &rows, err)) &&
           (!is_staged || sweep_copy_out(sweep, rows.data, rows.n_elems, err));
}

static bool run_count(struct sweep *sweep, struct error *err)
{
    const struct launch *launch = sweep->launch;
    int64_t n;
    if (!sweep_run(sweep, ENTRY_RUN, NULL, &n, err))
        return false;
    uint64_t bits = (uint64_t)n;
    if (launch->reduction != REDUCE_COUNT)
        bits = (n > 0) == (launch->reduction == REDUCE_ANY) ? dtype_one(launch->out->dtype) : 0;
    memcpy(sweep->addresses->out, &bits, (size_t)dtype_size(launch->out->dtype));
    return true;
}

bool sink_run(struct sweep *sweep, int64_t *n_selected, struct error *err)
{
    switch (sweep->launch->sink) {
    case SINK_BITS:
        return run_bits(sweep, err);
    case SINK_SCATTER:
        return sweep->launch->n_elems == 0 || stream_scatter(sweep, err);
    case SINK_COMPRESS:
        return stream_compress(sweep, n_selected, err);
    case SINK_COUNT:
        return run_count(sweep, err);
    default:
        return sweep_run(sweep, ENTRY_RUN, NULL, n_selected, err);
    }
}
