/* A launch with blocked axes whose elements may go in any order. Such an axis is strided only
 * within a block, so it is cut into pieces that are plain axes, and each choice of pieces runs as a
 * launch. */
#include "runtime/cpu/sweep.h"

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

static void add_axis(const struct sweep *whole, struct part *part, int axis, int64_t extent,
                     int step)
{
    if (extent == 1 && part->rank > 0)
        return;
    struct axis *added = &part->axes[part->rank++];
    added->extent = extent;
    for (int i = 0; i < whole->launch->n_operands; i++)
        added->strides[i] = sweep_offset(whole, i, axis, step);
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

static bool run_part(const struct sweep *whole, struct part part, int64_t *n_selected,
                     struct error *err)
{
    struct launch launch = *whole->launch;
    sort_axes(&part, launch_leader(&launch));
    launch.has_blocks = false;
    launch.rank = 0;
    launch.n_elems = 1;
    for (int k = 0; k < part.rank; k++) {
        for (int i = 0; i < launch.n_operands; i++) {
            launch.operands[i].strides[launch.rank] = part.axes[k].strides[i];
            launch.operands[i].blocked_axis = -1;
        }
        launch_add_axis(&launch, part.axes[k].extent,
                        launch.rank > (whole->launch->has_baked_rows ? 1 : 0));
        launch.n_elems *= part.axes[k].extent;
    }

    struct sweep sweep = *whole;
    sweep.launch = &launch;
    for (int i = 0; i < launch.n_operands; i++) {
        char *data = whole->args.operands[i].data;
        sweep_bind(&sweep, i, data ? data + part.offsets[i] : NULL, launch.operands[i].strides);
    }
    int64_t n = 0;
    bool ok = sweep_run(&sweep, ENTRY_RUN, NULL, &n, err);
    *n_selected += n;
    return ok;
}

/* `part` has the axes before `axis`. */
static bool run_from(const struct sweep *whole, const struct part *part, int axis,
                     int64_t *n_selected, struct error *err)
{
    const struct launch *launch = whole->launch;
    if (axis == launch->rank)
        return (*n_selected && launch_stops_at_first(launch)) ||
               run_part(whole, *part, n_selected, err);

    /* Whole periods, then one short block, then the ragged end. */
    for (int64_t start = 0, extent = launch->extents[axis]; start < extent;) {
        struct part piece = *part;
        for (int i = 0; i < launch->n_operands; i++)
            piece.offsets[i] += sweep_offset(whole, i, axis, start);
        int64_t n = extent - start;
        if (!launch->is_blocked[axis]) {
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
        if (!run_from(whole, &piece, axis + 1, n_selected, err))
            return false;
        start += n;
    }
    return true;
}

bool sweep_in_parts(const struct sweep *whole, int64_t *n_selected, struct error *err)
{
    return run_from(whole, &(struct part){ 0 }, 0, n_selected, err);
}
