/* A store is one launch, and the padding of any format. */
#include "runtime/cuda/move.h"
#include "runtime/cuda/sinks.h"

bool grid_store(struct grid_run *run, int64_t *n_true, struct error *err)
{
    (void)n_true;
    return plan_is_empty(run->plan) ||
           grid_run_launch(run, GRID_RUN, blocks_for_turns(run->args.n_strips), err);
}

static bool clear_padding(const struct grid_run *run, struct padding p, char *data,
                          struct error *err)
{
    int64_t block_bytes = p.n_rows * p.row_bytes, n_used_bytes = p.n_used_rows * p.row_bytes;
    struct view rows = view_of_bytes(
        data + n_used_bytes, 2, (int64_t[]){ p.n_outer * p.n_blocks, block_bytes - n_used_bytes },
        (int64_t[]){ block_bytes, 1 });
    struct view ends =
        view_of_bytes(data + (p.n_blocks - 1) * block_bytes + p.n_used_bytes, 3,
                      (int64_t[]){ p.n_outer, p.n_used_rows, p.row_bytes - p.n_used_bytes },
                      (int64_t[]){ p.n_blocks * block_bytes, p.row_bytes, 1 });
    return move_elements(run, &rows, NULL, rows.n_elems, err) &&
           move_elements(run, &ends, NULL, ends.n_elems, err);
}

bool grid_clear_padding(const struct grid_run *run, struct error *err)
{
    for (int i = 0; i < run->plan->n_outputs && run->grid->has_mover; i++) {
        const struct view *view = run->plan->outputs[i].view;
        struct padding padding;
        if (view_is_formatted(view) && view_find_padding(view, &padding) &&
            !clear_padding(run, padding, run->addresses->outs[i], err))
            return false;
    }
    return true;
}
