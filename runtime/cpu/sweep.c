/* A blocked axis is strided only within a block. If the elements may go in any order, such an axis
 * is cut into pieces that are plain axes, and each choice of pieces is a part that runs by itself.
 */
#include "runtime/cpu/sweep.h"

#include "runtime/cpu/chunks.h"

/* Blocks have 16 or 32 elements, so every operand is strided along each of these sub-axes. */
enum { PERIOD = 2 * MIN_BLOCK };

struct axis {
    int64_t extent;
    int64_t strides[MAX_OPERANDS];
};

struct part {
    int rank;
    struct axis axes[MAX_RANK];
    int64_t offsets[MAX_OPERANDS];
};

static void add_axis(const struct run *whole, struct part *part, int axis, int64_t extent, int step)
{
    if (extent == 1 && part->rank > 0)
        return;
    struct axis *added = &part->axes[part->rank++];
    added->extent = extent;
    for (int i = 0; i < whole->axes->n_operands; i++)
        added->strides[i] = run_offset(whole, i, axis, step);
}

/* The kernel was compiled for the first axis, which stays. The rest follow the leader's memory. */
static void sort_axes(struct part *part, int leader)
{
    for (int k = 2; k < part->rank; k++) {
        struct axis moved = part->axes[k];
        int at = k;
        for (; at > 1 && llabs(part->axes[at - 1].strides[leader]) > llabs(moved.strides[leader]);
             at--)
            part->axes[at] = part->axes[at - 1];
        part->axes[at] = moved;
    }
}

static bool run_part(const struct run *whole, struct part part, int64_t *n_true, struct error *err)
{
    sort_axes(&part, plan_leader(whole->plan));
    struct axes axes; /* no initialiser, which would clear all the strides */
    axes.n_elems = 1;
    axes.n_operands = whole->axes->n_operands;
    axes.rank = 0;
    axes.has_blocks = false;
    for (int k = 0; k < part.rank; k++) {
        for (int i = 0; i < axes.n_operands; i++)
            axes.strides[i][axes.rank] = part.axes[k].strides[i];
        axes_add(&axes, part.axes[k].extent, axes.rank > (whole->schedule->has_baked_rows ? 1 : 0));
        axes.n_elems *= part.axes[k].extent;
    }

    struct run run = *whole;
    run.axes = &axes;
    for (int i = 0; i < axes.n_operands; i++) {
        char *data = whole->args.operands[i].data;
        run_bind(&run, i, data ? data + part.offsets[i] : NULL, axes.strides[i]);
    }
    chunks_divide(&run);
    int64_t n = 0;
    bool ok = chunks_run(&run, ENTRY_RUN, NULL, &n, err);
    *n_true += n;
    return ok;
}

/* `part` has the axes before `axis`. */
static bool run_from(const struct run *whole, const struct part *part, int axis, int64_t *n_true,
                     struct error *err)
{
    const struct axes *axes = whole->axes;
    if (axis == axes->rank)
        return (*n_true && whole->has_answer) || run_part(whole, *part, n_true, err);

    /* Whole periods, then one short block, then the ragged end. */
    for (int64_t start = 0, extent = axes->extents[axis]; start < extent;) {
        struct part piece = *part;
        for (int i = 0; i < axes->n_operands; i++)
            piece.offsets[i] += run_offset(whole, i, axis, start);
        int64_t n = extent - start;
        if (!axes->is_blocked[axis]) {
            add_axis(whole, &piece, axis, n, 1);
        } else if (n >= PERIOD) {
            n -= n % PERIOD;
            add_axis(whole, &piece, axis, MIN_BLOCK, 1);
            add_axis(whole, &piece, axis, PERIOD / MIN_BLOCK, MIN_BLOCK);
            add_axis(whole, &piece, axis, n / PERIOD, PERIOD);
        } else {
            n = min_i64(n, MIN_BLOCK);
            add_axis(whole, &piece, axis, n, 1);
        }
        if (!run_from(whole, &piece, axis + 1, n_true, err))
            return false;
        start += n;
    }
    return true;
}

static NOT_INLINED bool run_in_parts(const struct run *whole, int64_t *n_true, struct error *err)
{
    return run_from(whole, &(struct part){ 0 }, 0, n_true, err);
}

bool sweep_elements(struct run *run, enum entry entry, int64_t *positions, int64_t *n_true,
                    struct error *err)
{
    *n_true = 0;
    if (plan_is_empty(run->plan))
        return true;
    return run->axes->has_blocks && !run->plan->keeps_order
               ? run_in_parts(run, n_true, err)
               : chunks_run(run, entry, positions, n_true, err);
}
