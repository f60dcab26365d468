/* Shares a fold out among groups of threads (`struct grid_folding`). The same shapes always get the
 * same groups, on any GPU. */
#include "kernel/fold.h"
#include "runtime/cuda/sinks.h"

/* About as many as the largest GPUs run at once. */
enum { BUSY_THREADS = 1 << 18 };

/* A thread should have this many turns, to repay merging what it finds. */
enum { MIN_TURNS = 8 };

/* So that a block merges the parts of one result in a few turns. */
enum { MAX_PARTS = 16 * BLOCK_THREADS };

/* A warp merges without waiting at a barrier, so a group is larger only if there are too few
 * results to keep the GPU busy. Up to a warp, its threads share the loads of a row. */
static int group_shift(int64_t n_results, int64_t n_items, int n_turns)
{
    int shift = 0;
    while (1 << shift < BLOCK_THREADS && (int64_t)n_turns << (shift + 1) <= n_items &&
           (1 << shift < WARP_THREADS || n_results < BUSY_THREADS >> shift))
        shift++;
    return shift;
}

static bool launch_groups(struct grid_run *run, enum grid_entry entry, int64_t n_groups, int shift,
                          struct error *err)
{
    run->args.folding.group_shift = shift;
    return grid_run_launch(run, entry, div_ceil(n_groups, BLOCK_THREADS >> shift), err);
}

bool grid_fold(struct grid_run *run, int64_t *n_true, struct error *err)
{
    enum { MIN_ROW_TURNS = 2 };
    *n_true = 0;
    if (plan_is_empty(run->plan))
        return true;
    const struct grid_schedule *schedule = run->schedule;
    bool folds_columns = run->launch->key.folds_columns;
    int64_t n_results = folds_columns ? schedule->n_strips : schedule->n_outer;
    int64_t n_items = folds_columns ? schedule->n_outer : schedule->n_strips;
    int shift = folds_columns ? 0 : group_shift(n_results, n_items, MIN_ROW_TURNS);
    int64_t n_parts = min_i64((BUSY_THREADS >> shift) / n_results, n_items / MIN_TURNS >> shift);
    n_parts = min_i64(max_i64(n_parts, 1), MAX_PARTS);
    run->args.folding = (struct grid_folding){ divisor_of(n_results), schedule->n_outer, n_parts };
    if (n_parts == 1)
        return launch_groups(run, GRID_COUNT, n_results, shift, err);

    struct fold_layout layout;
    fold_layout_init(&layout, run->plan->nodes, run->plan->n_nodes);
    int64_t n_states = n_parts * n_results * (folds_columns ? run->grid->lanes : 1);
    run->args.scratch = (uintptr_t)grid_run_allocate(
        run, n_states * layout.n_words * (int64_t)sizeof(uint64_t), err);
    return run->args.scratch && launch_groups(run, GRID_COUNT, n_parts * n_results, shift, err) &&
           launch_groups(run, GRID_RUN, n_results, group_shift(n_results, n_parts, 1), err);
}
